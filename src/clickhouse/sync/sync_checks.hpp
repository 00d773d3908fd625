#pragma once

#include "cli/findings.hpp"
#include "clickhouse/site.hpp"

namespace interlock::clickhouse {

/// For `doctor`: a finding for each sync.
void check_syncs(cli::Findings& findings, Site& site);

}  // namespace interlock::clickhouse

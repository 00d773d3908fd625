#pragma once

#include <interlock/doctor.hpp>

#include "clickhouse/site.hpp"

namespace interlock::clickhouse {

/// For `doctor`: a finding for each sync.
void check_syncs(Findings& findings, Site& site);

}  // namespace interlock::clickhouse

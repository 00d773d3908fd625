#pragma once

// The entries under `clickhouse.views`: reading them, and checking them for `doctor`.

#include <string>

#include <interlock/doctor.hpp>

#include "clickhouse/site.hpp"

namespace interlock::clickhouse {

void read_view(const Setting& entry, ViewOptions& view);
void check_view(Findings& findings, Site& site, const std::string& subject,
                const std::string& name);

}  // namespace interlock::clickhouse

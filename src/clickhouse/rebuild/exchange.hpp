#pragma once

#include <map>
#include <string>

#include "clickhouse/rebuild/rebuild_plan.hpp"

namespace interlock::clickhouse::rebuild {

/// Gives each target the rows of its successor, and the view its new query. It is one request, so
/// ClickHouse completes it even if the sender dies. If ClickHouse refuses a part, the earlier parts
/// are undone. `backups` has a copy of each target that deduplicates.
void exchange(const Client& client, const Plan& plan,
              const std::map<std::string, std::string>& successors,
              const std::map<std::string, std::string>& backups);

}  // namespace interlock::clickhouse::rebuild

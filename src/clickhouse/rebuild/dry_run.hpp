#pragma once

#include <string>
#include <vector>

#include "clickhouse/site.hpp"

namespace interlock::clickhouse::rebuild {

/// What a rebuild would do, as sentences. It only reads, and throws what the rebuild would throw
/// before its fill.
std::vector<std::string> dry_run(Site& site, const std::string& view,
                                 const RebuildOptions& options);

}  // namespace interlock::clickhouse::rebuild

#pragma once

#include <vector>

#include "clickhouse/rebuild/merged_rows.hpp"

namespace interlock::clickhouse::rebuild {

/// Two states with one finalized value can differ, and then give different values once they are
/// merged with those of other keys. These measures read the rest out of a state's stored form.
/// There are none if the value tells all.
std::vector<Measure> contents_of(const LayoutColumn& state);

}  // namespace interlock::clickhouse::rebuild

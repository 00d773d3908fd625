#pragma once

#include <string>

#include "clickhouse/site.hpp"

namespace interlock::clickhouse::rebuild {

/// Compares a target with what all its views give, and only reads. Throws Error if the views or
/// their rows do not settle what it should hold.
Verification verify(Site& site, const std::string& view, const Observer& observer);

}  // namespace interlock::clickhouse::rebuild

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "admin/activity.hpp"
#include "support/spelling.hpp"

namespace interlock::admin {

inline constexpr int recent_minutes = 5;

struct ClassOverview {
  std::string name;
  /// On Interlock's servers.
  Rates rates{};
  /// In the last `recent_minutes`, the current one among them. Ruby's runs count too.
  Activity recent{};
  /// Running at the last heartbeat, in Ruby too.
  std::int64_t busy = 0;
  std::int64_t parked = 0;
  /// What holds it back, in a word or two each: `drop`, `limit (3 at once)`.
  Names holds{};
};

/// Each class that is active, was so lately or is held back, by name. It reads no waiting job, so
/// it is quick enough to repeat.
std::vector<ClassOverview> overview_of_classes(Store& store, const LiveActivity& live);

}  // namespace interlock::admin

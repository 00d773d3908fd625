#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "server/services.hpp"

namespace interlock::server {

/// Finds the queues that a server has to leave alone or cannot use, says why, and takes each back
/// when it can. Not thread-safe.
class QueueCheck {
 public:
  explicit QueueCheck(Services& services) : services_{services} {}

  /// Returns how long to wait before the next.
  Duration step();

 private:
  HealthChecks::Causes find_wrong_types();
  HealthChecks::Causes yield_to_ruby();
  HealthChecks::Causes look_into_left_queues();
  bool holds_a_known_class(const std::string& queue);
  store::Partitions reachable_partitions();

  Services& services_;
  /// By key, how many of the oldest jobs of a queue that was left have been looked at.
  std::map<std::string, std::int64_t> looked_at_;
  HealthChecks wrong_types_{services_.health};
  HealthChecks left_to_ruby_{services_.health};
  HealthChecks left_to_others_{services_.health, HealthCheck::Effect::harmless};
};

}  // namespace interlock::server

#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "server/services.hpp"

namespace interlock::server {

/// Finds the queues that a server has to leave alone or cannot use, says why, and takes each back
/// when it can. Not thread-safe.
class QueueWatch {
 public:
  explicit QueueWatch(Services& services) : services_{services} {}

  /// Returns how long to wait before the next.
  Duration step();

 private:
  Troubles::Causes find_wrong_types();
  Troubles::Causes yield_to_ruby();
  Troubles::Causes look_into_left_queues();
  bool holds_a_known_class(const std::string& queue);
  store::Partitions reachable_partitions();

  Services& services_;
  /// By key, how many of the oldest jobs of a queue that was left have been looked at.
  std::map<std::string, std::int64_t> looked_at_;
  Troubles wrong_types_{services_.health};
  Troubles left_to_ruby_{services_.health};
  Troubles left_to_others_{services_.health, Trouble::Effect::harmless};
};

}  // namespace interlock::server

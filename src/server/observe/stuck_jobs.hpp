#pragma once

#include <atomic>
#include <set>

#include "server/core.hpp"
#include "server/observe/monitor.hpp"

namespace interlock::server {

/// Finds jobs that run on long after their timeout has fired. Nothing can take their worker slots
/// back, so all that a server can do is to say so.
class StuckJobs {
 public:
  StuckJobs(SharedCore& core, Monitor& monitor) : core_{core}, monitor_{monitor} {}

  /// Returns how long to wait before the next. One thread at a time may call it.
  Duration step();
  std::size_t count() const { return count_; }
  bool fill_every_slot() const { return count_ == core_.capacity(); }

 private:
  SharedCore& core_;
  Monitor& monitor_;
  /// By worker slot and start.
  std::set<std::pair<std::size_t, SteadyTime>> logged_;
  std::atomic<std::size_t> count_ = 0;
  HealthChecks some_{monitor_.health, HealthCheck::Effect::harmless};
  HealthChecks all_{monitor_.health};
};

}  // namespace interlock::server

#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "cron/expression.hpp"
#include "server/services.hpp"

namespace interlock::server {

/// Enqueues a job for each tick of each cron entry. It goes by Redis's clock, and Redis records a
/// tick together with its job, so any number of servers enqueue one between them.
class CronClock {
 public:
  explicit CronClock(Services& services);

  bool has_entries() const { return !entries_.empty(); }
  /// Fires what is due, and returns how long it can rest.
  Duration step();

 private:
  struct Entry {
    const CronEntry* definition;
    cron::Expression expression;
    std::string id;
    std::chrono::sys_seconds next{};
  };

  void begin(std::chrono::sys_seconds now);
  void fire(const Entry& entry, std::chrono::sys_seconds tick, Time now);
  std::optional<Job> job_for(const Entry& entry, Time now);

  Services& services_;
  std::vector<Entry> entries_;
  bool has_begun_ = false;
};

}  // namespace interlock::server

#pragma once

#include <cstdint>

#include "server/core.hpp"
#include "server/observe/monitor.hpp"
#include "store/clock.hpp"
#include "store/enqueue/sorted_sets.hpp"

namespace interlock::server {

/// Moves due jobs from `retry` and `schedule` to their queues, Ruby's too. Any number of servers
/// may do so at once.
class Scheduler {
 public:
  Scheduler(const SharedCore& core, const store::Clock& clock, const DeadLimits& dead_limits,
            Monitor& monitor)
      : core_{core}, clock_{clock}, dead_limits_{dead_limits}, monitor_{monitor} {}

  /// Moves a bounded number, and returns how long it can rest.
  Duration operator()(const store::Partitions& partitions);

 private:
  Duration move_due_jobs(const store::Partition& partition);
  Duration move_due(const store::Partition& partition, store::SortedSet set);
  void note_results(const store::Partition& partition, std::span<const store::Promotion> promotions,
                    std::int64_t oversized);

  const SharedCore& core_;
  const store::Clock& clock_;
  const DeadLimits& dead_limits_;
  Monitor& monitor_;
};

}  // namespace interlock::server

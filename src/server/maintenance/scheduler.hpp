#pragma once

#include <cstdint>

#include "server/services.hpp"
#include "store/enqueue/sorted_sets.hpp"

namespace interlock::server {

/// Moves due jobs from `retry` and `schedule` to their queues, Ruby's too. Any number of servers
/// may do so at once.
class Scheduler {
 public:
  explicit Scheduler(Services& services) : services_{services} {}

  /// Moves a bounded number, and returns how long it can rest.
  Duration operator()(const store::Partitions& partitions);

 private:
  Duration move_due_jobs(const store::Partition& partition);
  Duration move_due(const store::Partition& partition, store::SortedSet set);
  void note_results(const store::Partition& partition, std::span<const store::Promotion> promotions,
                    std::int64_t oversized);

  Services& services_;
};

}  // namespace interlock::server

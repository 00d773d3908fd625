#pragma once

#include <cstddef>

#include "server/services.hpp"
#include "store/sorted_sets.hpp"

namespace interlock::server {

/// Moves due jobs from `retry` and `schedule` to their queues, Ruby's too. Any number of servers
/// may do so at once.
class Scheduler {
 public:
  explicit Scheduler(Services& services) : services_{services} {}

  /// Moves a bounded number, and returns how long it can rest.
  Duration step();

 private:
  Duration move_due(store::SortedSet set, std::size_t& step_size);
  void note_results(std::span<const store::Promotion> promotions);

  static constexpr std::size_t least_step = 16;

  Services& services_;
  /// These grow while steps are full and payloads small.
  std::size_t retry_step_ = least_step;
  std::size_t schedule_step_ = least_step;
};

}  // namespace interlock::server

#pragma once

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "server/fetch/fetched_job.hpp"

namespace interlock::server {

/// Whom the core has to tell of something. That is done once its lock is released, so that nobody
/// wakes only to wait for the lock.
struct Wakeups {
  bool any() const { return fetcher || supervisor || !slots.empty() || !newly_parked.empty(); }

  bool fetcher = false;
  bool supervisor = false;
  /// The numbers of idle worker slots that should look for a job.
  std::vector<std::size_t> slots;
  /// Jobs that a limit has parked, for the log.
  std::vector<JobView> newly_parked;
};

/// What passes between the core and the threads around it, apart from calls.
struct CoreIo {
  void wake_fetcher() {
    refill_level.reset();
    if (std::exchange(fetcher_is_asleep, false)) wakeups.fetcher = true;
  }

  /// The core reads no clock. This is the time of the call that is under way.
  SteadyTime now{};
  Wakeups wakeups;
  bool fetcher_is_asleep = false;
  /// The fetcher is woken when no more than this many jobs wait.
  std::optional<std::size_t> refill_level;
};

}  // namespace interlock::server

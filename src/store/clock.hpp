#pragma once

// Redis's clock decides what is due or has expired, because it is the one that all hosts share.

#include <atomic>

#include "store/store.hpp"
#include "support/time.hpp"

namespace interlock::store {

/// Asks the partition's primary.
Time redis_now(const Partition& partition);

/// Redis's time without a round trip: its last answer, carried on by the steady clock. Thread-safe.
class Clock {
 public:
  Time now() const { return at(steady_now()); }
  Time at(SteadyTime moment) const {
    return Time{moment.time_since_epoch() + offset_.load(std::memory_order_relaxed)};
  }

  /// Takes the answer, just received, to a request that was sent at `asked`.
  void set(Time answer, SteadyTime asked);
  /// Asks Redis first, unless it has answered within a second.
  Time current(const Partition& partition);

 private:
  std::atomic<Duration> offset_ = wall_now().time_since_epoch() - steady_now().time_since_epoch();
  std::atomic<SteadyTime> set_at_ = SteadyTime::min();
};

}  // namespace interlock::store

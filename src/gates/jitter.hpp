#pragma once

#include <algorithm>
#include <cstdint>

#include "support/random.hpp"
#include "support/time.hpp"

namespace interlock::gates {

/// Spreads jobs that are deferred together, so that they do not return together. Not thread-safe.
class Jitter {
 public:
  /// `delay` after `now`, give or take a tenth.
  Time after(Duration delay, Time now) {
    constexpr std::int64_t largest_group = 32;
    if (now - last_ > std::chrono::milliseconds{100}) in_flood_ = 0;
    last_ = now;
    // In a flood, a few jobs share each draw: Redis inserts neighbouring scores twice as fast.
    if (--left_in_group_ < 0 || in_flood_ == 0) {
      factor_ = 0.9 + 0.2 * random_fraction();
      left_in_group_ = std::min(in_flood_ / 1000, largest_group - 1);
    }
    ++in_flood_;
    return now + from_seconds(to_seconds(delay) * factor_);
  }

 private:
  Time last_{};
  std::int64_t in_flood_ = 0;
  std::int64_t left_in_group_ = 0;
  double factor_ = 1;
};

}  // namespace interlock::gates

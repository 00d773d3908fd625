#pragma once

#include <algorithm>
#include <atomic>

#include "support/time.hpp"

namespace interlock::server {

/// How the heartbeat fares in one partition. Thread-safe.
class Contact {
 public:
  static Duration interval_for(Duration heartbeat_timeout) {
    return std::min<Duration>(std::chrono::seconds{1}, heartbeat_timeout / 10);
  }

  explicit Contact(Duration heartbeat_timeout) : patience_{3 * interval_for(heartbeat_timeout)} {}

  void answered(SteadyTime sent, bool was_alive) {
    if (!is_in_touch() || !was_alive) in_touch_since_ = steady_now();
    last_beat_ = sent;
  }

  /// Whether the last beat was answered, and recently.
  bool is_in_touch() const { return steady_now() - last_beat_.load() < patience_; }

  /// After an outage every heartbeat has run out, so the first server back must not bury the
  /// others.
  bool can_judge_others() const {
    return is_in_touch() && steady_now() - in_touch_since_.load() >=
                                std::max<Duration>(patience_, std::chrono::seconds{1});
  }

 private:
  Duration patience_;
  std::atomic<SteadyTime> last_beat_{};
  std::atomic<SteadyTime> in_touch_since_{};
};

}  // namespace interlock::server

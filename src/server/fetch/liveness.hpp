#pragma once

#include <algorithm>
#include <atomic>

#include "store/inflight/owners.hpp"
#include "support/time.hpp"

namespace interlock::server {

/// How the heartbeat fares in one partition. Thread-safe.
class Liveness {
 public:
  /// What an answer means for the jobs and slots that the server holds there.
  enum class Ownership { intact, taken_away, lost_by_redis };

  static Duration interval_for(Duration heartbeat_timeout) {
    return std::min<Duration>(std::chrono::seconds{1}, heartbeat_timeout / 10);
  }

  explicit Liveness(Duration heartbeat_timeout) : patience_{3 * interval_for(heartbeat_timeout)} {}

  Ownership answered(SteadyTime sent, const store::Renewal& renewal) {
    using enum store::Renewal::State;
    const std::int64_t earlier_beats = beats_.exchange(renewal.beats);
    const bool went_back = renewal.beats <= earlier_beats || renewal.state == unknown;
    if (!is_in_touch() || renewal.state != alive || went_back) in_touch_since_ = steady_now();
    last_beat_ = sent;
    if (renewal.state == recovered || earlier_beats == 0) return Ownership::taken_away;
    // A heartbeat that is only overdue by Redis's clock shows that the clock has jumped.
    return went_back ? Ownership::lost_by_redis : Ownership::intact;
  }

  /// Whether the last beat was answered, and recently.
  bool is_in_touch() const { return steady_now() - last_beat_.load() < patience_; }

  /// Changes whenever Redis may have forgotten this process.
  SteadyTime in_touch_since() const { return in_touch_since_; }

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
  /// As Redis last counted them. If it has fewer, it has gone back to older data.
  std::atomic<std::int64_t> beats_ = 0;
};

}  // namespace interlock::server

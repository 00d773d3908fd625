#pragma once

#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "server/fetch/partition_state.hpp"

namespace interlock::server {

/// A job that was in flight during this many crashes is a suspect.
inline constexpr int crashes_for_suspicion = 2;
/// One more crash, while it runs alone, sends it to `dead`.
inline constexpr int crashes_for_conviction = 3;
/// Marks a suspect whose last trial proved nothing, because others were running at the crash.
inline constexpr std::string_view alone_to_the_end_field = "isolated";

/// Runs suspects one at a time and alone, with their name left in Redis, so that a further crash
/// has only one job to blame. A long trial is shared with other jobs after a while, or one job of
/// several hours would stop the server for that long. Not thread-safe.
class Quarantine {
 public:
  void add(const FetchedJob& suspect, bool alone_to_the_end) {
    suspects_.push_back({suspect, alone_to_the_end});
  }
  std::size_t waiting() const { return suspects_.size(); }

  /// Whether other jobs have to wait.
  bool isolating() const { return partition() != nullptr && !has_to_wait(); }
  /// The partition that has to hear of the trial, or null if none is under way or due. The
  /// functions that speak of Redis are for the round trips with that one.
  const PartitionState* partition() const {
    if (phase_ != Phase::none) return partition_;
    return suspects_.empty() ? nullptr : &suspects_.front().job.partition();
  }
  /// Suspects that cannot expect their turn soon.
  std::vector<FetchedJob> take_overflow() {
    return !suspects_.empty() && has_to_wait() ? evacuate() : std::vector<FetchedJob>{};
  }
  /// Gives up every suspect that has not started.
  std::vector<FetchedJob> evacuate();

  /// What Redis has to hear before a trial begins, which waits for calm, or is shared.
  /// `latest_start` is when the newest running job started, if any is running.
  std::optional<store::Trial> to_announce(std::optional<SteadyTime> latest_start, SteadyTime now);
  /// An exchange is about to tell Redis every outcome so far.
  void reporting();
  /// It was answered. Returns the suspect if it may now run.
  std::optional<FetchedJob> reported(SteadyTime now);
  void ended() { phase_ = Phase::ended; }
  /// Whether Redis has to hear of every outcome before anything else starts.
  bool needs_report() const { return phase_ == Phase::naming || phase_ == Phase::ended; }

  SteadyTime next_event(std::optional<SteadyTime> latest_start, SteadyTime now) const;

 private:
  enum class Phase { none, naming, alone, sharing, shared, ended, acquitting };

  struct Suspect {
    FetchedJob job;
    bool alone_to_the_end;
  };

  /// Behind a long trial, or one whose primary is away.
  bool has_to_wait() const {
    return phase_ == Phase::shared || !partition()->is_alive ||
           (partition()->is_absent && phase_ != Phase::alone);
  }

  std::deque<Suspect> suspects_;
  const PartitionState* partition_ = nullptr;
  Phase phase_ = Phase::none;
  store::JobPosition on_trial_;
  SteadyTime alone_until_{};
};

}  // namespace interlock::server

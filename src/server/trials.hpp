#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "server/task.hpp"

namespace interlock::server {

/// A job that was in flight during this many crashes is a suspect.
inline constexpr int crashes_for_suspicion = 2;
/// One more crash, while it is on trial, sends it to `dead`.
inline constexpr int crashes_for_conviction = 3;

/// Runs suspects one at a time and alone, with their name left in Redis, so that a further crash
/// has only one job to blame. Not thread-safe.
class Trials {
 public:
  void add(const Task& suspect) { suspects_.push_back(suspect); }
  std::size_t waiting() const { return suspects_.size(); }

  /// Whether other jobs have to wait. A long trial lets them resume, or one job of several hours
  /// would stop the server for that long.
  bool isolating(SteadyTime now) const {
    return (phase_ != Phase::none || !suspects_.empty()) && !overran(now);
  }
  /// Suspects that cannot expect their turn soon.
  std::vector<Task> take_overflow(SteadyTime now);
  /// Gives up every suspect that has not started.
  std::vector<Task> evacuate();

  /// Begins the next trial if the server is calm. Returns the job to name in Redis.
  /// `latest_start` is when the newest running job started, if any is running.
  std::optional<store::JobPosition> begin(std::optional<SteadyTime> latest_start, SteadyTime now);
  /// An exchange is about to tell Redis every outcome so far.
  void reporting();
  /// It was answered. Returns the suspect if it may now run.
  std::optional<Task> reported(SteadyTime now);
  void ended() { phase_ = Phase::ended; }
  /// Whether Redis has to hear of every outcome before anything else starts.
  bool needs_report() const { return phase_ == Phase::naming || phase_ == Phase::ended; }

  SteadyTime next_event(std::optional<SteadyTime> latest_start, SteadyTime now) const;

 private:
  enum class Phase { none, naming, running, ended, acquitting };

  bool overran(SteadyTime now) const { return phase_ == Phase::running && now >= alone_until_; }

  std::deque<Task> suspects_;
  Phase phase_ = Phase::none;
  SteadyTime alone_until_{};
};

}  // namespace interlock::server

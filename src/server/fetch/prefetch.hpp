#pragma once

#include <cstddef>

#include "support/time.hpp"

namespace interlock::server {

/// How many jobs to hold beyond those that are running: as many as will start within a few
/// milliseconds. Quick jobs so share round trips, and slow ones stay free for other servers.
class Prefetch {
 public:
  void job_took(Duration duration) {
    recent_time_ += duration;
    ++recent_jobs_;
  }
  void fetched(std::size_t jobs, std::size_t bytes);
  void round_trip_took(Duration duration);
  /// Takes in the jobs that have ended since the last call.
  void update();

  /// For so many worker slots that get through jobs of the usual length, or of the given one.
  std::size_t jobs_ahead(std::size_t capacity) const { return jobs_ahead(capacity, job_length_); }
  std::size_t jobs_ahead(std::size_t capacity, Duration job_length) const;
  /// The further away Redis is, the more one round trip has to bring.
  std::size_t most_per_fetch() const;
  /// With this much held besides the running jobs, no more are fetched.
  std::size_t most_bytes_waiting() const;
  /// How many jobs of the usual size it takes to fill that.
  std::size_t jobs_in(std::size_t bytes) const { return (bytes + job_bytes_ - 1) / job_bytes_; }
  /// A job that has waited here this long goes back to Redis.
  Duration longest_wait() const { return 4 * horizon_; }
  /// On jobs of a microsecond, a second worker slot would only contend with the first.
  std::size_t useful_slots() const;

 private:
  static constexpr Duration least_horizon = std::chrono::milliseconds{2};

  std::size_t most_bytes_ahead() const;
  std::size_t lists_per_fetch() const;

  Duration recent_time_{};
  std::size_t recent_jobs_ = 0;
  Duration job_length_ = std::chrono::milliseconds{100};
  std::size_t job_bytes_ = 1;
  Duration horizon_ = least_horizon;
  /// The quickest round trip so far. Others also measure how much they carried.
  Duration distance_ = Duration::max();
};

}  // namespace interlock::server

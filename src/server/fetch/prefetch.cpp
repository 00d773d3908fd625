#include "server/fetch/prefetch.hpp"

#include <algorithm>

#include "store/inflight/exchange.hpp"

namespace interlock::server {

using namespace std::chrono_literals;

// The estimate falls in steps, because Redis pays dearly for a fetch that meets unexpected sizes.
void Prefetch::fetched(std::size_t jobs, std::size_t bytes) {
  if (jobs > 0) job_bytes_ = std::max(bytes / jobs + 1, job_bytes_ / 2);
}

void Prefetch::round_trip_took(Duration duration) {
  distance_ = std::min(distance_, duration);
  horizon_ = (3 * horizon_ + least_horizon + 2 * std::min<Duration>(duration, 25ms)) / 4;
}

// The estimate rises at once and falls in steps, because holding too many is the worse mistake.
void Prefetch::update() {
  if (recent_jobs_ == 0) return;
  const Duration average = recent_time_ / static_cast<std::int64_t>(recent_jobs_);
  job_length_ = std::max({average, job_length_ / 4, Duration{1}});
  recent_time_ = {};
  recent_jobs_ = 0;
}

std::size_t Prefetch::jobs_ahead(std::size_t capacity, Duration job_length) const {
  // One fetch's jobs run while the next are on their way.
  const std::size_t most_jobs = 2 * most_per_fetch();
  if (job_length > longest_wait() / 2 + 2ms) return 0;
  const auto by_time = static_cast<std::size_t>(static_cast<std::int64_t>(capacity) * horizon_ /
                                                std::max(job_length, Duration{1}));
  return std::min({by_time, most_jobs, most_bytes_ahead() / job_bytes_});
}

std::size_t Prefetch::most_bytes_ahead() const {
  return lists_per_fetch() * (std::size_t{2} << 20);
}

std::size_t Prefetch::most_bytes_waiting() const {
  return most_bytes_ahead() + (std::size_t{1} << 20);
}

std::size_t Prefetch::lists_per_fetch() const {
  return static_cast<std::size_t>(1 + std::min<std::int64_t>(distance_ / 300us, 3));
}

std::size_t Prefetch::most_per_fetch() const {
  return lists_per_fetch() * store::most_jobs_per_list;
}

std::size_t Prefetch::useful_slots() const {
  return 1 + static_cast<std::size_t>(job_length_ / 1500ns);
}

}  // namespace interlock::server

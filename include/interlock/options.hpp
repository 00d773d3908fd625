#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <interlock/time.hpp>

namespace interlock {

/// Sidekiq's `retry`: `true` for the default number of retries, a count, or `false` to discard a
/// failed job. With a count of 0 a failed job goes straight to `dead`.
class Retry {
 public:
  /// Reads as `true`, but is left out of a payload, so that a Ruby class's own setting applies.
  constexpr Retry() = default;
  constexpr Retry(bool enabled) : is_set_{true}, enabled_{enabled} {}
  constexpr Retry(int count) : is_set_{true}, count_{count} {}

  constexpr bool is_set() const { return is_set_; }
  constexpr bool enabled() const { return enabled_; }
  constexpr std::optional<int> count() const { return count_; }
  constexpr bool operator==(const Retry& other) const {
    return enabled_ == other.enabled_ && count_ == other.count_;
  }

 private:
  bool is_set_ = false;
  bool enabled_ = true;
  std::optional<int> count_;
};

/// Sidekiq's `backtrace`: whether a failed job keeps the stack at the throw, or how many lines of
/// it.
class Backtrace {
 public:
  constexpr Backtrace() = default;
  constexpr Backtrace(bool enabled) : enabled_{enabled} {}
  constexpr Backtrace(int lines) : enabled_{lines != 0}, lines_{lines} {}

  constexpr bool enabled() const { return enabled_; }
  /// No value for all of them.
  constexpr std::optional<int> lines() const { return lines_; }
  constexpr bool operator==(const Backtrace&) const = default;

 private:
  bool enabled_ = false;
  std::optional<int> lines_;
};

/// The wait before the next attempt; `retry_count` is 0 after the first failure. Without a value,
/// Sidekiq's backoff applies.
using Backoff = std::function<std::optional<Duration>(int retry_count, const std::exception&)>;

/// While one job waits or runs, equal ones (same class, queue and arguments) are not enqueued.
struct Deduplication {
  enum class Strategy {
    none,
    until_executing,
    until_executed,
    /// Like `until_executed`, and one more run follows if any duplicate was turned away.
    reschedule_once,
  };

  Strategy strategy = Strategy::until_executing;
  /// Whether a scheduled job counts from when it is enqueued, not only from when it is due.
  bool including_scheduled = false;
  /// The longest that one job turns others away, in case it vanishes without our knowledge.
  Duration ttl = std::chrono::minutes{10};

  bool operator==(const Deduplication&) const = default;
};

/// `count` starts in each `period`, evenly spaced.
struct Rate {
  std::int64_t count = 1;
  Duration period = std::chrono::seconds{1};
  bool operator==(const Rate&) const = default;
};

/// Limits on one class across all servers. Jobs that have to wait are parked in Redis.
struct Limit {
  std::optional<int> concurrency{};
  std::optional<Rate> rate{};
  /// The position, from 0, of an argument such as a tenant. Each value has limits of its own.
  std::optional<std::size_t> key_argument{};

  bool restricts() const { return concurrency || rate; }
  bool operator==(const Limit&) const = default;
};

struct WorkerOptions {
  std::string queue = "default";
  /// A count or `false` in a job's payload wins over this; `true` there does not.
  Retry retry{};
  /// The queue that retries go to.
  std::optional<std::string> retry_queue{};
  /// Retry for this long after the first failure, however many attempts that takes.
  std::optional<Duration> retry_for{};
  Backoff backoff{};
  /// Whether a job that has run out of retries is kept in `dead`.
  bool dead = true;
  /// A value in a job's payload wins over this.
  Backtrace backtrace{};
  /// Fires the stop token after this long; a job that it cuts short has failed.
  std::optional<Duration> timeout{};
  /// Running it once has the effect of running it twice, so equal jobs are deduplicated.
  bool idempotent = false;
  Deduplication deduplication{};
  /// An operator's `interlock limit` replaces the parts that it sets.
  Limit limit{};
  /// The name of a pause strategy; while it says so, this worker's jobs are parked.
  std::optional<std::string> pause_strategy{};
  /// Its jobs are parked during a ClickHouse migration, which waits for those that are running. A
  /// server refuses such a worker unless `interlock::clickhouse` is there to do that.
  bool writes_to_clickhouse = false;
  /// After this long, the job's next checkpoint sends it to the back of its queue.
  Duration time_budget = std::chrono::minutes{5};
  /// Positions, from 0, of the arguments that logs may show. Numbers always show.
  std::vector<std::size_t> loggable_arguments{};
  /// Shown in Sidekiq's Web UI.
  std::vector<std::string> tags{};
  /// Labels on this worker's metrics.
  std::string urgency = "low";
  std::string feature_category{};
  /// Ruby knows the class as an ActiveJob, so its jobs are enqueued in ActiveJob's wrapper.
  bool active_job = false;
};

}  // namespace interlock

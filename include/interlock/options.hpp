#pragma once

#include <cstddef>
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
  constexpr Retry(bool enabled = true) : enabled_{enabled} {}
  constexpr Retry(int count) : count_{count} {}

  constexpr bool enabled() const { return enabled_; }
  constexpr std::optional<int> count() const { return count_; }
  bool operator==(const Retry&) const = default;

 private:
  bool enabled_ = true;
  std::optional<int> count_;
};

/// The wait before the next attempt; `retry_count` is 0 after the first failure. Without a value,
/// Sidekiq's backoff applies.
using Backoff = std::function<std::optional<Duration>(int retry_count, const std::exception&)>;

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
  /// Fires the stop token after this long; a job that it cuts short has failed.
  std::optional<Duration> timeout{};
  /// Positions, from 0, of the arguments that logs may show. Numbers always show.
  std::vector<std::size_t> loggable_arguments{};
  /// Shown in Sidekiq's Web UI.
  std::vector<std::string> tags{};
  /// Labels on this worker's metrics.
  std::string urgency = "low";
  std::string feature_category{};
};

}  // namespace interlock

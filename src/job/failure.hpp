#pragma once

#include <exception>
#include <string>
#include <string_view>

#include <interlock/options.hpp>

#include "job/payload.hpp"

namespace interlock::job {

/// Why a run failed, as a payload records it.
struct Failure {
  /// Cuts the message to Sidekiq's 10,000 characters.
  Failure(std::string error_class, std::string_view full_message);
  explicit Failure(const std::exception& error);

  /// Adds the error and counts the failure, as Sidekiq does. Returns the new `retry_count`.
  int record(const Payload& payload, Edit& edit, Time now) const;

  std::string type;
  std::string message;
  /// A line for each frame, if it is to be kept.
  std::string backtrace;
};

/// The payload's choice, or else that of the worker, which is null for an unknown class.
Retry retry_setting(const Payload& payload, const WorkerOptions* options);

Backtrace backtrace_setting(const Payload& payload, const WorkerOptions& options);

/// What Sidekiq's retry rules make of one failure.
struct RetryDecision {
  enum class Kind { retry, bury, discard };

  Kind kind;
  /// For `retry` and `bury`.
  std::string payload;
  /// For a retry.
  Duration delay{};
};

struct FailedRun {
  const Payload& payload;
  /// The queue that it was fetched from.
  std::string_view queue;
  /// Null for a class that this process does not know. Such a job is never discarded.
  const WorkerOptions* options;
  const std::exception& error;
  Failure failure;
  /// False if the worker asked for `dead` itself.
  bool may_retry = true;
  /// Whether it fails because it has been postponed for too long. Its retries then are not.
  bool has_waited_too_long = false;
};

RetryDecision decide_retry(const FailedRun& run, int default_retries, Time now);

/// The payload for running a job from `schedule`, `retry` or `dead` now, on an operator's word.
/// As in Sidekiq, the extra run spends no retry.
std::string for_manual_run(const Payload& payload, Time now);

}  // namespace interlock::job

#pragma once

// A job fails only through its own doing. When something else keeps it from its end, it is
// postponed without spending a retry.

#include <exception>
#include <optional>
#include <string_view>

#include "job/payload.hpp"

namespace interlock::job {

struct Postponement {
  enum class Reason { unknown_class, shortage, redis, log, quarantine };

  /// After this long it counts as a failure after all, so that no job waits unseen for ever.
  static constexpr Duration longest = std::chrono::hours{1};

  /// The one that the job is in, if any.
  static std::optional<Postponement> of(const Payload& payload);
  /// The one that it is in after being postponed `now`.
  static Postponement next(const Payload& payload, Reason reason, Time now);
  /// A job in quarantine waits for jobs that may take hours, and shows in other ways.
  bool has_limit() const { return reason != Reason::quarantine; }
  void write(Edit& edit) const;
  /// For a job that has had a real run.
  static Edit& erase(Edit& edit);

  Reason reason;
  Time since;
};

std::string_view to_string(Postponement::Reason reason);

/// Whether the exception says that the process or its host is out of memory, descriptors, threads
/// or processes.
bool is_shortage(const std::exception& error);

}  // namespace interlock::job

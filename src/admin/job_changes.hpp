#pragma once

// Changing jobs. Each change goes in bounded steps, is safe beside running servers, and is
// recorded in the audit log with its count.

#include <cstdint>
#include <optional>
#include <string>

#include <interlock/options.hpp>

#include "admin/audit.hpp"
#include "admin/jobs.hpp"

namespace interlock::admin {

/// Each throws ConfigError if its change makes no sense for this set.
void require_deletable(JobSet set);
void require_retryable(JobSet set);

/// Returns how many.
std::int64_t delete_jobs(Store& store, const Author& author, const JobFilter& filter);

struct Retried {
  std::int64_t enqueued = 0;
  /// Removed, because an equal job is already waiting or running.
  std::int64_t duplicates = 0;
  /// Not runnable: unreadable, or bound for a queue whose key holds something else.
  std::int64_t unusable = 0;
};

/// Enqueues jobs of `schedule`, `retry` or `dead` now, without spending a retry.
Retried retry_jobs(Store& store, const Author& author, const JobFilter& filter);

/// The steps of those two for a sorted set, which are not audited. Each returns how many jobs left
/// it. Jobs that were enqueued since the retrying `started` have had their turn.
std::int64_t delete_page(std::span<const FoundJob> page);
std::int64_t retry_page(std::span<const FoundJob> page, Time started, Retried& retried);

/// Makes the jobs of a class that its switch deferred due from now on, spaced by `rate`, or all at
/// once without one. Returns how many.
std::int64_t bring_forward(Store& store, const Author& author, const std::string& class_name,
                           std::optional<Rate> rate);

}  // namespace interlock::admin

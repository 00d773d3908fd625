#pragma once

// An operator's changes to waiting jobs. A job that a server has taken meanwhile is left alone. A
// deleted job gives up its deduplication key and its cursor in the same step.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "store/shards.hpp"
#include "store/sorted_sets.hpp"

namespace interlock::store {

/// At most a page of jobs. Returns how many were still there.
std::int64_t delete_from_set(const Partition& partition, SortedSet set,
                             std::span<const std::string_view> payloads);

/// The greatest score, if there is a job.
std::optional<Time> last_time_in(const Partitions& partitions, SortedSet set);

/// Deletes the jobs of a queue or a lot for which `doomed` holds, in bounded steps, and calls
/// `deleted` after each step with its count. It passes over jobs that are pushed meanwhile, unless
/// it loses its place or has turned them to the far end, and ends however many there are.
///
/// Redis cannot reach into the middle of a long list quickly, so such a list is turned through one
/// full circle, also after an error or an early end. Its order is the same afterwards, but jobs
/// that come or go during the turn do so out of order. Two deletions must not share a list.
void delete_from_list(
    const Partition& partition, const std::string& key,
    const std::function<bool(std::string_view payload)>& doomed,
    const std::function<void(std::int64_t)>& deleted,
    const std::function<bool()>& wants_more = [] { return true; });

struct Rescheduling {
  std::string_view member;
  Time due;
  std::string payload;
};

/// At most a page of jobs of `schedule`. Returns how many were still there.
std::int64_t reschedule(const Partition& partition, std::span<const Rescheduling> jobs);

/// A job to put back exactly as it was.
struct Restoration {
  std::string payload;
  /// Unset for the back of `queue`.
  std::optional<SortedSet> set{};
  std::string score{};
  std::string queue{};
};

/// At most a page of jobs.
void restore(Router& router, std::span<const Restoration> jobs);

}  // namespace interlock::store

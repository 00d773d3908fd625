#pragma once

// An operator's changes to sorted sets. A job that a server has taken meanwhile is left alone. A
// deleted job gives up its deduplication key and its cursor in the same step.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "store/enqueue/sorted_sets.hpp"
#include "store/shards.hpp"

namespace interlock::store {

struct Member {
  std::string_view payload;
  std::string_view score;
};

/// At most a page of jobs. Returns how many were still there.
std::int64_t delete_from_set(const Partition& partition, SortedSet set,
                             std::span<const Member> jobs);

/// The greatest score, if there is a job.
std::optional<Time> last_time_in(const Partitions& partitions, SortedSet set);

struct Rescheduling {
  std::string_view member;
  Time due;
  std::string payload;
};

/// At most a page of jobs of `schedule`. Returns how many were still there.
std::int64_t reschedule(const Partition& partition, std::span<const Rescheduling> jobs);

}  // namespace interlock::store

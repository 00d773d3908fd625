#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <interlock/server.hpp>

#include "job/deduplication.hpp"
#include "store/store.hpp"

namespace interlock::store {

/// Sidekiq's sets of jobs by time.
enum class SortedSet { schedule, retry, dead };

std::string key_of(const Keyspace& keys, SortedSet set);

struct DueJobs {
  std::vector<std::string> payloads{};
  /// How many went to `dead` instead of being read.
  std::int64_t oversized = 0;
  bool has_more = false;
  /// By Redis's clock, which decides what is due.
  Time now{};
  /// When the first job that is not yet due will be, if that is within a second.
  std::optional<Time> next{};
};

/// The partitions in which a job of `retry` or `schedule` is due by then.
Partitions with_due_jobs(std::span<const Partition* const> partitions, Time time);

/// Reads up to the job that completes half a megabyte, earliest first. It removes only jobs past
/// the size limit.
DueJobs read_due(const Partition& partition, SortedSet set, std::size_t most);

/// One job's move from a sorted set to a queue.
struct Promotion {
  enum class Result : char {
    queued = 'q',
    duplicate = 'd',
    buried = 'x',
    /// Its queue's key is not a list. It stays in the set, and is due again in a few seconds.
    blocked = 'b',
    gone = '-',
  };

  /// The member as it is stored.
  std::string_view member;
  /// Unset for a job that cannot be read, which goes to `dead` as it is.
  std::optional<std::string> queue{};
  std::string payload{};
  /// A key that it has to take.
  std::optional<job::DeduplicationKey> key{};
  /// Filled in by `promote`.
  Result result = Result::gone;
};

/// The most jobs that one `promote` should be given.
inline constexpr std::size_t most_promotions = 500;

/// Moves each job that is still in the set, keeping their order within each queue.
void promote(const Partition& partition, SortedSet from, std::span<Promotion> promotions);

/// Applies the limits of `dead`, and returns how many jobs that removed.
std::int64_t trim_dead(const Partition& partition, const DeadLimits& limits);

}  // namespace interlock::store

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <interlock/server.hpp>

#include "store/store.hpp"

namespace interlock::store {

struct QueueState {
  std::string name;
  std::int64_t size = 0;
  /// How long its oldest job has waited.
  Duration latency{};
  int shards = 1;
};

/// The queues that anything has been pushed to, sorted.
std::vector<std::string> queue_names(Store& store);
/// Adds to those.
void list_queues(Store& store, std::span<const QueueOption> queues);

/// A key that is not a list counts as empty, so that it does not hide the others.
std::vector<std::int64_t> queue_lengths(redis::Database& database,
                                        std::span<const std::string> keys);
std::vector<QueueState> read_queues(Store& store, std::span<const std::string> names);

/// The partitions in which a job waits: for a shard in its queue, and else in any of `names`.
Partitions with_waiting_jobs(std::span<const Partition* const> partitions,
                             std::span<const std::string> names);

/// Throws ConfigError if this Redis is too old, or may evict jobs to free memory. A Redis that
/// does not tell passes.
void require_safe_redis(Store& store);

}  // namespace interlock::store

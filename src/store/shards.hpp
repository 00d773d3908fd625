#pragma once

// Where the jobs of a queue are. On a Cluster a queue has one or more shards, each a partition;
// their number is kept with the first, so that a queue depends on no other primary.

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "job/deduplication.hpp"
#include "store/store.hpp"
#include "support/time.hpp"

namespace interlock::store {

inline constexpr int most_shards = 64;
inline constexpr std::string_view why_no_retry_queue =
    "it has a retry_queue, and on a Redis Cluster a job cannot leave its own queue";

struct Shards {
  /// New jobs go to these.
  int in_use = 1;
  /// The most that there have been, since any of them may still hold jobs.
  int ever = 1;
};

/// One answer for each queue.
std::vector<Shards> read_shards(Store& store, std::span<const std::string> queues);
/// Throws ConfigError for a single Redis, or a count past the limit.
void set_shards(Store& store, std::string_view queue, int count);

/// Every partition that may hold jobs of these queues; of all queues, if none is named.
Partitions partitions_of(Store& store, std::span<const std::string> queues);
Partitions partitions_of(Store& store, const std::optional<std::string>& queue = std::nullopt);

/// Equal jobs meet in one shard. Others go by `turn`.
int choose_shard(int shards, const std::optional<job::DeduplicationKey>& key, unsigned turn);

/// Chooses the partitions of new jobs, from numbers that are a few seconds old. Thread-safe.
class Router {
 public:
  explicit Router(Store& store);

  /// As `choose_shard` does. `turn` is any number from `next_turn`.
  const Partition& route(std::string_view queue, const std::optional<job::DeduplicationKey>& key,
                         unsigned turn);
  unsigned next_turn() { return turn_++; }

  Store& store;

 private:
  struct Known {
    int shards = 1;
    SteadyTime good_until;
  };

  int shards_of(std::string_view queue);

  std::atomic<unsigned> turn_;
  std::mutex mutex_;
  std::map<std::string, Known, std::less<>> known_;
};

/// Makes a queue of a Cluster known to those who list them. Returns its shards.
Shards enlist_queue(Store& store, std::string_view queue);

}  // namespace interlock::store

#pragma once

#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "redis/database.hpp"
#include "store/keyspace.hpp"

namespace interlock::store {

/// Keys that one script can change together: all of a single Redis, or one hash tag of a Cluster.
/// A job stays in one partition for life. The functions of this folder make every change of its
/// state, each in one atomic step.
struct Partition {
  redis::Database& database;
  Keyspace keys;
};

using Partitions = std::vector<const Partition*>;

/// A connection and the partitions behind it, which live as long as it does. Thread-safe. Every
/// function connects, if it never has, to learn whether this is a Cluster.
class Store {
 public:
  explicit Store(std::string_view redis_url) : database{redis_url} {}

  /// Where processes, controls and limits are. On a single Redis, everything else is here too.
  const Partition& home() { return database.is_cluster() ? cluster_home_ : single_; }
  const Partition& partition(std::string_view queue, int shard = 0);
  /// This connection's way to keys that another one has named.
  const Partition& partition(const Keyspace& keys) {
    return keys.is_shard() ? partition(keys.only_queue(), keys.shard()) : home();
  }

  /// These, in one group for each primary.
  std::vector<Partitions> by_primary(std::span<const Partition* const> partitions);

  redis::Database database;

 private:
  const Partition single_{database, {}};
  const Partition cluster_home_{database, Keyspace::of_cluster()};
  std::mutex mutex_;
  std::map<std::string, std::map<int, Partition>, std::less<>> shards_;
};

/// Sends one command for each partition, in one round trip to each primary.
template <class CommandFor>
std::vector<redis::Reply> ask_each(std::span<const Partition* const> partitions,
                                   const CommandFor& command_for) {
  std::vector<redis::Command> commands;
  commands.reserve(partitions.size());
  for (const Partition* partition : partitions) commands.push_back(command_for(partition->keys));
  return commands.empty() ? std::vector<redis::Reply>{}
                          : partitions.front()->database.call(commands);
}

/// The partitions in which that command counts anything.
template <class CommandFor>
Partitions where_any(std::span<const Partition* const> partitions, const CommandFor& command_for) {
  Partitions found;
  for (std::size_t index = 0; const redis::Reply& count : ask_each(partitions, command_for)) {
    if (count.integer > 0) found.push_back(partitions[index]);
    ++index;
  }
  return found;
}

}  // namespace interlock::store

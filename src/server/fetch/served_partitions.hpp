#pragma once

#include "server/core.hpp"
#include "server/fetch/served_queues.hpp"

namespace interlock::server {

/// The partitions that a server has to do with, for those who need not know whether they make up a
/// single Redis or a Cluster. Each list is as seen through the given connection. Thread-safe.
class ServedPartitions {
 public:
  /// Throws ConfigError for a worker that cannot run on this kind of Redis.
  ServedPartitions(SharedCore& core, const ServedQueues& queues, const Workers& workers,
                   store::Store& store);

  PartitionState& home() const { return core_.lock()->partitions.home(); }
  PartitionState& state_of(const store::Partition& partition) const {
    return core_.lock()->partitions.of(partition.keys);
  }

  store::Partitions all(store::Store& store) const;
  store::Partitions with_queues(store::Store& store) const;
  /// Those that answer the heartbeat. Waiting for the others would hold these up.
  store::Partitions reachable(store::Store& store) const;
  /// The queues that are wholly in those.
  std::vector<std::string> reachable_queues() const;
  /// Those with queues that have no watcher.
  store::Partitions polled(store::Store& store) const;

  /// Whether there can be more of them later.
  bool can_grow() const { return !home().has_queues(); }
  /// Takes on the shards that these have been given. Returns whether there were any.
  bool add_new_shards(store::Store& store, const store::Partitions& known) const;
  /// Stands in for watchers. Returns how long it can rest.
  Duration poll(const store::Partitions& polled) const;

 private:
  store::Partitions those(store::Store& store,
                          const std::function<bool(const PartitionState&)>& wanted) const;

  SharedCore& core_;
  const ServedQueues& queues_;
};

}  // namespace interlock::server

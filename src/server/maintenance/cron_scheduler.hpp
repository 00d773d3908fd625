#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cron/expression.hpp"
#include "job/new_job.hpp"
#include "server/core.hpp"
#include "server/observe/monitor.hpp"
#include "store/enqueue/cron_ticks.hpp"
#include "store/enqueue/ruby_cron.hpp"
#include "store/shards.hpp"

namespace interlock::server {

/// Enqueues a job for each tick of each cron entry. It goes by Redis's clock, and Redis records a
/// tick together with its job, so any number of servers enqueue one between them.
class CronScheduler {
 public:
  CronScheduler(const Workers& workers, const SharedCore& core, store::Store& store,
                Monitor& monitor);

  /// Those of the entries' queues. On a Cluster, ticks go to a queue's first shard.
  store::Partitions partitions() const;
  /// Fires what is due there, and returns how long it can rest. Thread-safe.
  Duration step(const store::Partitions& partitions);

 private:
  struct Entry {
    /// Its job has its class's options.
    CronEntry definition;
    cron::Expression expression;
    std::string id;
    /// The greatest time while it is not this server's to fire.
    std::chrono::sys_seconds next{};
  };

  /// The entries of one partition.
  struct Table {
    std::mutex mutex;
    std::vector<Entry> entries;
    /// By Redis's clock.
    std::optional<Time> synced_at;
  };

  struct Tick {
    Job job;
    std::chrono::sys_seconds time;
    bool is_skipped = false;
    std::string ruby_key{};
    job::NewJob encoded{};
  };

  std::chrono::sys_seconds fire_due(const store::Partition& partition, Time now);
  static void sync(const store::Partition& partition, Table& table);
  static std::chrono::sys_seconds next_tick(const Entry& entry,
                                            const store::CronPosition& position);
  /// No value while the entry's due ticks are sidekiq-cron's to fire. `ruby_is_alive` is found out
  /// at the first need.
  std::optional<Tick> due_tick(const Entry& entry, Time now, std::optional<bool>& ruby_is_alive);
  void fire(const Entry& entry, Tick& tick, Time now);
  bool prepare(const Entry& entry, Time now, Tick& tick);

  const Workers& workers_;
  const SharedCore& core_;
  store::Store& store_;
  store::Router router_{store_};
  Monitor& monitor_;
  std::map<const store::Partition*, Table> tables_;
};

}  // namespace interlock::server

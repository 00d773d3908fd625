#pragma once

// The whole system at a glance: totals, queues and processes.

#include <cstdint>
#include <string>
#include <vector>

#include "admin/audit.hpp"
#include "store/inspect/queues.hpp"
#include "store/processes.hpp"

namespace interlock::admin {

struct Stats {
  /// Since this Redis was new. As in Sidekiq, `processed` includes failures.
  std::int64_t processed;
  std::int64_t failed;
  std::int64_t duplicates;

  std::int64_t enqueued;
  std::int64_t scheduled;
  std::int64_t retries;
  std::int64_t dead;
  std::int64_t parked;
  std::int64_t busy = 0;
  std::int64_t processes = 0;
};

Stats read_stats(Store& store);

struct QueueSummary {
  store::QueueState state;
  std::int64_t parked = 0;
  bool paused = false;
  /// Live processes that take its jobs.
  int servers = 0;
  int ruby_processes = 0;
};

/// Those that were pushed to, are served or are paused, by name.
std::vector<QueueSummary> summarize_queues(Store& store);

/// Splits a queue of a Cluster. Servers follow within a second, and clients within five.
void shard_queue(Store& store, const Author& author, const std::string& queue, int shards);

struct FleetMember : store::Process {
  bool is_ruby() const { return !info.interlock_version; }
  bool takes_jobs() const { return alive && !status.quiet; }
  bool runs(std::string_view class_name) const;

  /// False if its heartbeat has run out.
  bool alive;
};

/// Interlock's servers and Ruby's processes, by identity.
std::vector<FleetMember> read_fleet(Store& store);

enum class ProcessOrder { quiet, stop };
/// The process obeys at its next heartbeat.
void order_process(Store& store, const Author& author, const std::string& identity,
                   ProcessOrder order);

}  // namespace interlock::admin

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/admit/job_classes.hpp"
#include "server/fetch/served_partitions.hpp"
#include "server/maintenance/per_primary_task.hpp"
#include "server/observe/monitor.hpp"
#include "store/processes.hpp"

namespace interlock::server {

/// Tells Redis that this process is alive and what it is doing, and receives its signals. On a
/// Cluster it also beats in each shard that it serves, where only being alive matters.
class Heartbeat {
 public:
  struct Parts {
    const std::string& identity;
    const Workers& workers;
    const ServerOptions& options;
    SharedCore& core;
    const ServedQueues& queues;
    const ServedPartitions& partitions;
    const PolicySource& policy;
    JobClasses& classes;
    store::Clock& clock;
    Monitor& monitor;
  };

  Heartbeat(const Parts& parts, std::function<void(std::string_view)> on_signal);

  /// Beats once on this thread, which may throw, and from then on on its own.
  void start();
  void hurry() const;
  /// Beats a last time and removes the process. Jobs that it still holds run again after `delay`.
  void leave(Duration delay);

  bool is_in_touch() const { return home_.liveness.is_in_touch(); }

 private:
  void beat();
  Duration beat_in_shards(const store::Partitions& shards);
  Core::Renewal judge(PartitionState& state, const store::Renewal& renewal, SteadyTime sent);
  void note_beat(std::span<const Core::Renewal> renewals, SteadyTime sent);
  bool try_step(const std::function<void()>& step);
  void sign_off(const store::Partition& partition, Duration delay);
  std::vector<store::RunningJob> describe_running_jobs() const;

  const Parts parts_;
  std::function<void(std::string_view)> on_signal_;
  store::Store store_;
  PartitionState& home_;
  Duration interval_;
  Time started_at_;
  std::shared_ptr<const std::vector<QueueOption>> described_queues_;
  std::string info_json_;
  store::JobCounts counted_;
  std::vector<std::string> handled_signals_;
  Duration round_trip_{};
  bool must_list_queues_ = false;
  /// Keeps `hurry` from a task that is starting or ending.
  mutable std::mutex tasks_mutex_;
  std::unique_ptr<PeriodicTask> home_beats_;
  std::unique_ptr<PerPrimaryTask> shard_beats_;
};

}  // namespace interlock::server

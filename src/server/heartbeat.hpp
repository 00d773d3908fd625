#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/maintenance/per_primary_task.hpp"
#include "server/services.hpp"
#include "store/processes.hpp"

namespace interlock::server {

/// Tells Redis that this process is alive and what it is doing, and receives its signals. On a
/// Cluster it also beats in each shard that it serves, where only being alive matters.
class Heartbeat {
 public:
  struct Hooks {
    std::function<store::JobCounts()> counts;
    std::function<void(std::string_view signal)> on_signal;
  };

  Heartbeat(Services& services, Hooks hooks);

  /// Beats once on this thread, which may throw, and from then on on its own.
  void start();
  void hurry() const;
  /// Beats a last time and removes the process. Jobs that it still holds run again after `delay`.
  void leave(Duration delay);

  bool is_in_touch() const { return home_.contact.is_in_touch(); }

 private:
  void beat();
  Duration beat_in_shards(const store::Partitions& shards);
  LocalQueue::Renewal judge(PartitionState& source, const store::Renewal& renewal, SteadyTime sent);
  void note_beat(std::span<const LocalQueue::Renewal> renewals, SteadyTime sent);
  bool attempt(const std::function<void()>& step);
  void sign_off(const store::Partition& partition, Duration delay);
  std::vector<store::RunningJob> describe_running_jobs() const;

  Services& services_;
  Hooks hooks_;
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
  mutable std::mutex chore_mutex_;
  std::unique_ptr<PeriodicTask> chore_;
  std::unique_ptr<PerPrimaryTask> shard_beats_;
};

}  // namespace interlock::server

#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <vector>

#include "server/core.hpp"
#include "server/observe/monitor.hpp"
#include "store/inflight/queue_watcher.hpp"

namespace interlock::server {

/// All traffic with one partition. Each round trip acknowledges the jobs that have ended and
/// fetches more; with nothing to do, it waits in Redis for a job. One thread at a time may use it.
class PartitionFetcher {
 public:
  struct ServerState {
    std::shared_ptr<const std::vector<QueueOption>> queues;
    std::uint64_t epoch = 0;
    bool quiet = false;
    bool has_room = false;
  };

  struct Parts {
    const std::string& identity;
    const DeadLimits& dead_limits;
    SharedCore& core;
    Monitor& monitor;
    /// Called, from any thread, when Redis has forgotten this process.
    std::function<void()> on_unregistered;
  };

  PartitionFetcher(const Parts& parts, PartitionState& from, redis::Database& database);

  /// Makes the planned round trip, if there is one, and then does whatever else is due.
  void serve(const ServerState& server, RoundTrip* trip, const std::stop_token& stop);
  /// When it next needs `serve` without a round trip, unless a watcher answers before.
  SteadyTime due(const ServerState& server) const;
  /// Adds those of the watchers that are armed.
  void add_descriptors(std::vector<pollfd>& descriptors) const;

  PartitionState& partition;

 private:
  bool is_outdated(const ServerState& server) const;
  bool wants_to_arm(const ServerState& server) const;
  void follow(const ServerState& server);
  void exchange(RoundTrip& trip, const std::stop_token& stop);
  std::optional<store::Exchange::Answer> send_until_answered(store::Exchange& exchange,
                                                             const std::stop_token& stop);
  void arm_watchers();
  void answer_watchers();
  void note_arrival(const store::InFlightList& list);
  void note_restored(std::int64_t jobs);
  void catch_up_with(std::int64_t list);
  bool is_known(std::int64_t list) const;
  void hand_back_strays(const store::Ownership& ownership);
  void free_stray_slots(const store::Ownership& ownership);
  void audit();

  const Parts& parts_;
  const store::Partition partition_;
  std::int64_t last_list_ = 0;
  /// The last list that has arrived from a queue.
  std::int64_t newest_seen_ = 0;
  ServerState followed_;
  /// Those of the server's queues that are here.
  std::vector<QueueOption> queues_;
  std::vector<store::QueueWatcher> watchers_;
  std::vector<pollfd> descriptors_;
  /// While watchers cannot be armed, the queues are polled.
  SteadyTime next_arming_{};
  SteadyTime poll_until_{};
  SteadyTime next_audit_;
  bool dead_has_grown_ = false;
  HealthCheck fetching_;
  HealthCheck storing_;
};

}  // namespace interlock::server

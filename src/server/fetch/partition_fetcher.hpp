#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <vector>

#include "server/services.hpp"
#include "store/inflight/queue_watcher.hpp"

namespace interlock::server {

/// All traffic with one partition. Each round trip acknowledges the jobs that have ended and
/// fetches more; with nothing to do, it waits in Redis for a job. One thread at a time may use it.
class PartitionFetcher {
 public:
  /// How things stand in the server.
  struct Orders {
    std::shared_ptr<const std::vector<QueueOption>> queues;
    std::uint64_t epoch = 0;
    bool quiet = false;
    bool has_room = false;
  };

  /// `on_unregistered` is called when Redis has forgotten this process.
  PartitionFetcher(Services& services, PartitionState& from, redis::Database& database,
                   const std::function<void()>& on_unregistered);

  /// Makes the planned round trip, if there is one, and then does whatever else is due.
  void serve(const Orders& orders, Plan* plan, const std::stop_token& stop);
  /// When it next needs `serve` without a plan, unless a watcher rings before.
  SteadyTime due(const Orders& orders) const;
  /// Adds those of the watchers that are armed.
  void add_descriptors(std::vector<pollfd>& descriptors) const;

  PartitionState& partition;

 private:
  bool is_outdated(const Orders& orders) const;
  bool wants_to_arm(const Orders& orders) const;
  void follow(const Orders& orders);
  void exchange(Plan& plan, const std::stop_token& stop);
  std::optional<store::Exchange::Answer> send_until_answered(store::Exchange& exchange,
                                                             const std::stop_token& stop);
  void arm_watchers();
  void answer_watchers();
  void note_oversized(const store::InFlightList& list);
  void note_restored(std::int64_t jobs);
  void hand_back_strays(const store::Ownership& ownership);
  void free_stray_slots(const store::Ownership& ownership);
  void do_housekeeping();

  Services& services_;
  const store::Partition partition_;
  const std::function<void()>& on_unregistered_;
  std::int64_t last_list_ = 0;
  Orders followed_;
  /// Those of the server's queues that are here.
  std::vector<QueueOption> queues_;
  std::vector<store::QueueWatcher> watchers_;
  std::vector<pollfd> descriptors_;
  /// While watchers cannot be armed, the queues are polled.
  SteadyTime next_arming_{};
  SteadyTime poll_until_{};
  SteadyTime next_audit_;
  bool dead_has_grown_ = false;
  HealthCheck trouble_;
  HealthCheck storing_;
};

}  // namespace interlock::server

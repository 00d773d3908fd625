#pragma once

#include <deque>
#include <functional>
#include <stop_token>
#include <thread>
#include <vector>

#include "server/admit/policy_source.hpp"
#include "server/fetch/io_pool.hpp"
#include "server/fetch/partition_fetcher.hpp"
#include "server/fetch/partition_picker.hpp"
#include "server/fetch/served_queues.hpp"

namespace interlock::server {

/// The thread between the core and Redis. It asks the core for round trips and makes them: on a
/// single Redis itself, and on a Cluster through the IoPool, so that it never waits for any one
/// primary.
class Fetcher {
 public:
  Fetcher(PartitionFetcher::Parts parts, std::string_view redis_url, const ServedQueues& queues,
          const PolicySource& policy);

 private:
  void work(const std::stop_token& stop);
  void follow_partitions();
  void send(PartitionFetcher& fetcher, std::optional<RoundTrip> trip, const std::stop_token& stop);
  void serve_idle_partitions(SteadyTime deadline, const std::stop_token& stop);
  bool is_alone() const { return fetchers_.size() == 1; }

  const PartitionFetcher::Parts parts_;
  SharedCore& core_ = parts_.core;
  const ServedQueues& queues_;
  const PolicySource& policy_;
  redis::Database database_;
  std::deque<PartitionFetcher> fetchers_;
  PartitionFetcher::ServerState state_;
  PartitionPicker picker_;
  std::vector<pollfd> descriptors_;
  /// For each descriptor; null for the core's wake-up.
  std::vector<PartitionFetcher*> listeners_;
  IoPool io_pool_;
  std::jthread thread_;
};

}  // namespace interlock::server

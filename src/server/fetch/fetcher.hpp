#pragma once

#include <deque>
#include <functional>
#include <stop_token>
#include <thread>
#include <vector>

#include "server/fetch/io_pool.hpp"
#include "server/fetch/partition_fetcher.hpp"
#include "server/fetch/partition_picker.hpp"

namespace interlock::server {

/// The thread between the local queue and Redis. It asks the local queue for plans, and has the
/// fetchers carry them out: on a single Redis itself, and on a Cluster through couriers, so that it
/// never waits for any one primary.
class Fetcher {
 public:
  /// `on_unregistered` is called, from any thread, when Redis has forgotten this process.
  Fetcher(Services& services, std::function<void()> on_unregistered);

 private:
  void work(const std::stop_token& stop);
  void follow_partitions();
  void send(PartitionFetcher& fetcher, std::optional<Plan> plan, const std::stop_token& stop);
  void attend_to_the_others(SteadyTime deadline, const std::stop_token& stop);
  bool is_alone() const { return fetchers_.size() == 1; }

  Services& services_;
  std::function<void()> on_unregistered_;
  redis::Database database_;
  std::deque<PartitionFetcher> fetchers_;
  PartitionFetcher::Orders orders_;
  PartitionPicker turns_;
  std::vector<pollfd> descriptors_;
  /// For each descriptor; null for the local queue's news.
  std::vector<PartitionFetcher*> listeners_;
  IoPool couriers_;
  std::jthread thread_;
};

}  // namespace interlock::server

#pragma once

#include <memory>
#include <stop_token>
#include <thread>
#include <vector>

#include "server/services.hpp"
#include "store/doorbell.hpp"

namespace interlock::server {

/// The thread between the floor and Redis. Each round trip settles the jobs that have ended and
/// fetches more; with nothing to do, it waits in Redis for a job.
class Dispatcher {
 public:
  /// `on_unregistered` is called when Redis has forgotten this process.
  Dispatcher(Services& services, std::function<void()> on_unregistered);

 private:
  void work(const std::stop_token& stop);
  void follow_queues();
  void exchange(Plan plan, const std::stop_token& stop);
  std::optional<store::Exchange::Answer> send_until_answered(store::Exchange& exchange,
                                                             const std::stop_token& stop);
  void do_housekeeping();
  void wait(const Plan& plan);
  void arm_doorbells(std::uint64_t life);
  void answer_doorbells(SteadyTime deadline);

  Services& services_;
  std::function<void()> on_unregistered_;
  store::Store store_;
  std::int64_t last_batch_ = 0;
  std::shared_ptr<const std::vector<QueueOption>> queues_;
  /// Each with the floor's life when it was armed.
  std::vector<std::pair<store::Doorbell, std::uint64_t>> doorbells_;
  std::vector<pollfd> descriptors_;
  bool queues_have_jobs_ = true;
  /// For queues without a working doorbell.
  SteadyTime next_poll_ = SteadyTime::max();
  SteadyTime doorbells_rest_until_{};
  SteadyTime next_audit_;
  bool dead_has_grown_ = false;
  Trouble trouble_;
  Trouble fullness_;
  std::jthread thread_;
};

}  // namespace interlock::server

#pragma once

#include <deque>
#include <functional>
#include <stop_token>
#include <thread>
#include <vector>

#include "server/couriers.hpp"
#include "server/station.hpp"
#include "server/turns.hpp"

namespace interlock::server {

/// The thread between the floor and Redis. It asks the floor for plans, and has the stations carry
/// them out: on a single Redis itself, and on a Cluster through couriers, so that it never waits
/// for any one primary.
class Dispatcher {
 public:
  /// `on_unregistered` is called, from any thread, when Redis has forgotten this process.
  Dispatcher(Services& services, std::function<void()> on_unregistered);

 private:
  void work(const std::stop_token& stop);
  void follow_sources();
  void send(Station& station, std::optional<Plan> plan, const std::stop_token& stop);
  void attend_to_the_others(SteadyTime deadline, const std::stop_token& stop);
  bool is_alone() const { return stations_.size() == 1; }

  Services& services_;
  std::function<void()> on_unregistered_;
  redis::Database database_;
  std::deque<Station> stations_;
  Station::Orders orders_;
  Turns turns_;
  std::vector<pollfd> descriptors_;
  /// For each descriptor; null for the floor's news.
  std::vector<Station*> listeners_;
  Couriers couriers_;
  std::jthread thread_;
};

}  // namespace interlock::server

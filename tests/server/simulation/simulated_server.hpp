#pragma once

#include <functional>

#include "server/core.hpp"
#include "server/simulation/world.hpp"

namespace interlock::test {

/// A real core, with stand-ins for the threads around it. Each of those does one small step at a
/// time, and only if the real one would be awake, so a missed wake-up shows as a stall.
class SimulatedServer {
 public:
  using Step = std::function<void()>;

  SimulatedServer(World& world, int id);

  /// Adds what could happen now, and brings `next` forward to when more could.
  void add_steps(std::vector<Step>& steps, SteadyTime& next);
  /// Jobs under the limit that run here, and have not been told to stop.
  int limited_running();
  void quiet();
  /// No heartbeat reaches Redis for longer than its timeout.
  void go_silent();

 private:
  struct Thread {
    enum class State { idle, taking, admitting, running };
    State state = State::idle;
    SteadyTime done_at{};
  };

  struct Connection {
    server::PartitionState* partition;
    std::optional<server::RoundTrip> trip{};
    ModelRedis::Request request{};
    std::optional<ModelRedis::Answer> answer{};
    SteadyTime sent{};
  };

  struct Watcher {
    std::int64_t number;
    std::uint64_t epoch;
    std::int64_t newest_seen;
    bool has_run = false;
    std::optional<store::InFlightList> list{};
  };

  Step step(std::function<void()> action);
  void add_fetcher_steps(std::vector<Step>& steps, SteadyTime& next);
  void plan();
  void run_in_redis(Connection& connection);
  void apply(Connection& connection);
  void answer_watcher();
  void catch_up_with(std::int64_t list);
  void audit();
  void beat();
  void poll_parked();

  void add_thread_steps(std::size_t number, std::vector<Step>& steps, SteadyTime& next);
  void take(server::WorkerSlot& slot);
  void admit(server::WorkerSlot& slot);
  void finish(server::WorkerSlot& slot);
  void log(std::string_view what, const server::WorkerSlot& slot);

  World& world_;
  int id_;
  server::Core core_;
  std::vector<Thread> threads_;
  std::deque<Connection> connections_;
  /// The one with the queue.
  Connection* shard_ = nullptr;
  std::optional<Watcher> watcher_;
  server::FetchPlan last_plan_{.next_event = SteadyTime{}};
  std::int64_t last_number_ = 0;
  std::int64_t newest_seen_ = 0;
  SteadyTime next_beat_{};
  SteadyTime expires_in_redis_ = SteadyTime::max();
  SteadyTime next_poll_{};
};

}  // namespace interlock::test

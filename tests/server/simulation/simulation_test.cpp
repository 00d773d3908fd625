// Drives real cores through seeded interleavings, with a model of Redis and no threads or clock.
// A failure prints its seed and all that led to it.

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "server/simulation/simulated_server.hpp"

namespace interlock::test {
namespace {

using namespace std::chrono_literals;

class Interleaving {
 public:
  Interleaving(const Scenario& scenario, unsigned seed) : world_{scenario, seed} {
    for (int id = 0; id < scenario.servers; ++id) servers_.emplace_back(world_, id);
    for (int count = world_.between(1, 3); count > 0; --count) {
      kinds_.push_back(static_cast<World::Kind>(world_.between(0, 3)));
    }
  }

  void play() {
    for (int step = 0; step < 300; ++step) {
      interfere();
      advance();
    }
    world_.has_faults = false;
    world_.set_paused(false);
    const SteadyTime deadline = world_.now + 30s;
    while (world_.redis.finished.size() < world_.jobs.size() || !world_.redis.is_clean()) {
      world_.require(world_.now < deadline, "every job ends, and every slot is given back");
      advance();
    }
  }

 private:
  void interfere() {
    if (world_.jobs.size() < 30 && world_.one_in(30)) enqueue_some();
    if (world_.one_in(60)) world_.set_paused(world_.one_in(2));
    SimulatedServer& any = servers_[world_.between(0, world_.scenario.servers - 1)];
    if (world_.one_in(400)) any.go_silent();
    if (&any != &servers_.front() && world_.one_in(400)) any.quiet();
  }

  // Quick jobs make a server fetch ahead, and slow ones then make it hand jobs back.
  void enqueue_some() {
    constexpr std::array<Duration, 6> lengths{1us, 1us, 50us, 1ms, 30ms, 500ms};
    for (int count = world_.between(1, 8); count > 0; --count) {
      const World::Kind kind = kinds_[world_.between(0, static_cast<int>(kinds_.size()) - 1)];
      world_.redis.push(static_cast<int>(world_.jobs.size()));
      world_.jobs.push_back({kind, lengths.at(world_.between(0, world_.one_in(8) ? 5 : 4))});
    }
  }

  void advance() {
    std::vector<SimulatedServer::Step> steps;
    SteadyTime next = SteadyTime::max();
    for (SimulatedServer& server : servers_) server.add_steps(steps, next);
    if (steps.empty()) {
      world_.now = next;
      return;
    }
    steps[world_.between(0, static_cast<int>(steps.size()) - 1)]();
    int running = 0;
    for (SimulatedServer& server : servers_) running += server.limited_running();
    world_.require(running <= world_.limit, "a limit is exact");
    // Now and then, everything that could have happened is held up.
    world_.now += world_.has_faults && world_.one_in(40) ? 10ms : world_.between(1, 30) * 1us;
    if (world_.has_faults && world_.scenario.recovers && world_.one_in(200)) world_.now += 500ms;
  }

  World world_;
  std::deque<SimulatedServer> servers_;
  std::vector<World::Kind> kinds_;
};

void simulate(const Scenario& scenario) {
  const char* const wanted = std::getenv("INTERLOCK_SIMULATIONS");  // NOLINT(concurrency-mt-unsafe)
  const unsigned count = wanted != nullptr ? static_cast<unsigned>(std::stoi(wanted)) : 500;
  for (unsigned seed = 1; seed <= count; ++seed) {
    try {
      Interleaving{scenario, seed}.play();
    } catch (const std::exception& violation) {
      FAIL() << "seed " << seed << ": " << violation.what();
    }
  }
}

TEST(Simulation, OneServerKeepsOrder) {
  simulate({});
}

TEST(Simulation, OneServerKeepsOrderOnACluster) {
  simulate({.is_cluster = true});
}

TEST(Simulation, SeveralServersKeepLimitsAndJobs) {
  simulate({.servers = 3});
}

TEST(Simulation, SeveralServersKeepLimitsAndJobsOnACluster) {
  simulate({.servers = 2, .is_cluster = true});
}

TEST(Simulation, RecoveriesKeepLimitsAndJobs) {
  simulate({.servers = 2, .recovers = true});
}

TEST(Simulation, RecoveriesKeepLimitsAndJobsOnACluster) {
  simulate({.servers = 2, .is_cluster = true, .recovers = true});
}

}  // namespace
}  // namespace interlock::test

#pragma once

#include <random>
#include <stdexcept>
#include <string>

#include "gates/policy.hpp"
#include "server/simulation/model_redis.hpp"

namespace interlock::test {

/// What may happen in a simulation.
struct Scenario {
  int servers = 1;
  bool is_cluster = false;
  /// Whether a server whose heartbeat has run out may be taken for dead.
  bool recovers = false;
  /// Order is promised only among the jobs that one server takes, while none is recovered.
  bool keeps_order() const { return servers == 1 && !recovers; }
};

/// All that the simulated servers share, and the record that the checks go by.
class World {
 public:
  enum class Kind { plain, limited, deduplicated, pausable };

  struct Job {
    Kind kind;
    Duration length;
    bool was_taken = false;
    bool was_interrupted = false;
    int completions = 0;
  };

  World(const Scenario& chosen, unsigned seed);

  int between(int least, int most) {
    return least + static_cast<int>(random_() % (most - least + 1));
  }
  bool one_in(int count) { return between(1, count) == 1; }
  void note(const std::string& event) { history += event + '\n'; }
  /// Throws, with what has happened so far, unless the rule holds.
  void require(bool holds, std::string_view rule) const;

  void set_paused(bool paused);
  static std::string class_of(Kind kind);
  store::ParkedQueue parked_queue(Kind kind, bool is_paused) const;

  // The checks.
  void job_was_taken(int job);
  void job_runs(int job) const;
  void check_redis() const;

  const Scenario scenario;
  SteadyTime now = SteadyTime{} + std::chrono::hours{1};
  /// Faults stop for good at some point, and all jobs must then finish.
  bool has_faults = true;
  int limit = 1;
  std::vector<Job> jobs;
  ModelRedis redis;
  std::shared_ptr<const gates::Policy> policy;
  std::string history;

 private:
  std::mt19937 random_;
  Workers workers_;
  ServerOptions options_{.redis_url = "", .release_rate = std::nullopt};
};

}  // namespace interlock::test

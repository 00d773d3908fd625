#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "server/fetch/served_partitions.hpp"
#include "server/observe/health.hpp"
#include "store/clock.hpp"

namespace interlock::server {

/// Finds the queues that a server has to leave alone or cannot use, says why, and takes each back
/// when it can. Not thread-safe.
class QueueCheck {
 public:
  QueueCheck(const Workers& workers, const ServerOptions& options, ServedQueues& queues,
             const ServedPartitions& partitions, store::Store& store, const store::Clock& clock,
             Health& health)
      : workers_{workers},
        options_{options},
        queues_{queues},
        partitions_{partitions},
        store_{store},
        clock_{clock},
        health_{health} {}

  void step();

 private:
  HealthChecks::Causes find_wrong_types();
  HealthChecks::Causes yield_to_ruby();
  HealthChecks::Causes look_into_left_queues();
  bool holds_a_known_class(const std::string& queue);

  const Workers& workers_;
  const ServerOptions& options_;
  ServedQueues& queues_;
  const ServedPartitions& partitions_;
  store::Store& store_;
  const store::Clock& clock_;
  Health& health_;
  /// By key, how many of the oldest jobs of a queue that was left have been looked at.
  std::map<std::string, std::int64_t> looked_at_;
  HealthChecks wrong_types_{health_};
  HealthChecks left_to_ruby_{health_};
  HealthChecks left_to_others_{health_, HealthCheck::Effect::harmless};
};

}  // namespace interlock::server

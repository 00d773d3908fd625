#include "server/options.hpp"

#include <interlock/errors.hpp>

#include "support/text.hpp"

namespace interlock::server {

using namespace std::chrono_literals;

ServerOptions checked(ServerOptions options) {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) throw ConfigError{rule};
  };
  constexpr Duration century = std::chrono::years{100};
  require(options.concurrency >= 1 && options.concurrency <= 10'000,
          "concurrency must be from 1 to 10000");
  require(options.shutdown_timeout >= 0s && options.shutdown_timeout <= century,
          "the shutdown timeout must be from 0s to 100 years");
  require(options.heartbeat_timeout >= 1s && options.heartbeat_timeout <= 24h,
          "the heartbeat timeout must be from 1s to 24h");
  require(options.max_retries >= 0, "max_retries must not be negative");
  require(options.dead.max_jobs >= 1 && options.dead.max_age > 0s,
          "the limits of the dead set must be positive");
  require(options.defer_delay > 0s, "the defer delay must be positive");
  require(!options.release_rate ||
              (options.release_rate->count > 0 && options.release_rate->period > 0s),
          "the release rate must be positive");
  for (const QueueOption& queue : options.queues) {
    require_name("a queue's name", queue.name);
    require(queue.weight.value_or(0) >= 0 && queue.weight.value_or(0) <= 1'000'000,
            "a queue's weight must be from 0 to 1000000");
  }
  return options;
}

Duration shutdown_limit(const ServerOptions& options) {
  return std::max(options.shutdown_timeout, ServerOptions{}.shutdown_timeout) +
         std::chrono::milliseconds{4500};
}

}  // namespace interlock::server

#pragma once

#include <condition_variable>
#include <thread>

#include <interlock/server.hpp>

#include "server/core.hpp"
#include "telemetry/log.hpp"

namespace interlock::server {

/// The thread that fires jobs' stop tokens, and that leads the shutdown. Thread-safe.
class Supervisor {
 public:
  struct Hooks {
    std::function<void()> log_running_jobs;
    /// Ends everything else, once no job is left.
    std::function<void()> end_parts;
  };

  Supervisor(SharedCore& core, const ServerOptions& options, telemetry::Logger& logger, Hooks hooks)
      : core_{core}, options_{options}, logger_{logger}, hooks_{std::move(hooks)} {}

  void start() {
    thread_ = std::thread{[this] { supervise(); }};
  }
  /// Make the server quiet first.
  void begin_shutdown(bool hurry_if_begun);
  void wait_for_shutdown();
  Server::Ending wait_for_end();
  void join() { thread_.join(); }

 private:
  void supervise();
  bool supervise_until(const std::function<bool()>& done,
                       const std::function<SteadyTime()>& deadline);
  std::optional<SteadyTime> stop_jobs_at();
  void announce(Server::Ending ending);

  SharedCore& core_;
  const ServerOptions& options_;
  telemetry::Logger& logger_;
  Hooks hooks_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<SteadyTime> stop_jobs_at_;
  /// Written once, together with the first value of that.
  SteadyTime give_up_at_;
  std::optional<Server::Ending> ending_;
  std::thread thread_;
};

}  // namespace interlock::server

#pragma once

#include <interlock/client.hpp>
#include <interlock/server.hpp>

#include "server/execute/worker_slots.hpp"
#include "server/observe/health.hpp"
#include "telemetry/counters.hpp"

namespace interlock::server {

/// A server's log, counters and health, and the events that go to more than one of them.
/// Thread-safe.
class Monitor {
 public:
  Monitor(const Workers& workers, const ServerOptions& options)
      : logger{options.log}, workers_{workers}, options_{options} {}

  /// A client whose jobs show here.
  Client make_client(std::vector<ClientMiddleware> middleware);
  void note_enqueued(const Job& job, const Receipt& receipt);
  /// A job was not enqueued, because an equal one was.
  void note_duplicate(std::string_view class_name, std::string_view queue, std::string_view jid,
                      std::string_view strategy);
  /// A job goes from a queue to `dead` without being read.
  void note_unreadable(std::string_view queue, std::int64_t bytes, std::string_view why);
  /// So many were past the limits of `dead`.
  void note_trimmed(std::int64_t jobs);
  /// A limit has parked the job.
  void note_limited(const JobView& job);
  /// A line about a job from outside its attempt.
  void log_about(const JobView& job, LogLevel level, std::string_view status,
                 std::optional<Duration> duration = std::nullopt);

  telemetry::Logger logger;
  telemetry::Counters counters;
  Health health{logger};

 private:
  const Workers& workers_;
  const ServerOptions& options_;
};

}  // namespace interlock::server

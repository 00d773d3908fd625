#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <interlock/options.hpp>

#include "job/payload.hpp"
#include "telemetry/log.hpp"

namespace interlock::server {

/// Writes the log lines of one job at a time, with GitLab's fields. Not thread-safe.
class JobLog {
 public:
  JobLog(telemetry::Logger& logger, int default_retries)
      : logger_{logger}, default_retries_{default_retries}, fields_{logger.fields()} {}

  /// The payload and the options, which are null for an unknown class, must outlive the lines.
  void begin(const job::Payload& payload, std::string_view queue, const WorkerOptions* options) {
    payload_ = &payload;
    queue_ = queue;
    options_ = options;
    common_size_.reset();
    blocked_for_ = {};
  }

  bool enabled(LogLevel level) const { return logger_.enabled(level); }
  /// Whether lines carry every field. A terminal gets only those that the message lacks.
  bool is_detailed() const { return logger_.format() == LogFormat::json; }

  /// Starts a line with the fields that describe the job. Add to them, then write it.
  telemetry::Fields& line();
  /// The message reads "Class JID-123: status: 0.1 sec".
  void write_status(LogLevel level, std::string_view status, std::optional<Duration> duration,
                    Time now);
  /// The same for the end of a run. It waits while the log is far behind, until a shutdown.
  void write_ending(LogLevel level, std::string_view status, Duration duration, Time now);
  /// A whole line. It waits while the log is far behind, until the job is told to stop.
  void write_message(LogLevel level, std::string_view message, const std::stop_token& stop);
  /// How long this job's messages have waited so.
  Duration blocked_for() const { return blocked_for_; }

 private:
  void describe_job();
  void add_payload_field(const job::Member& field);
  void begin_message();
  void describe_status(std::string_view status, std::optional<Duration> duration);

  telemetry::Logger& logger_;
  int default_retries_;
  const job::Payload* payload_ = nullptr;
  std::string_view queue_;
  const WorkerOptions* options_ = nullptr;
  telemetry::Fields fields_;
  std::optional<std::size_t> common_size_;
  std::string message_;
  Duration blocked_for_{};
};

}  // namespace interlock::server

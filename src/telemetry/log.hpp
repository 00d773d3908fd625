#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/logging.hpp>
#include <interlock/time.hpp>

#include "support/time.hpp"

namespace interlock::telemetry {

/// The named values of a log line, already in the log's format. Names are trusted; values are not.
class Fields {
 public:
  explicit Fields(LogFormat format) : json_{format == LogFormat::json} {}

  Fields& text(std::string_view name, std::string_view value);
  Fields& integer(std::string_view name, std::int64_t value);
  Fields& seconds(std::string_view name, Duration value);
  Fields& time(std::string_view name, Time value);
  /// `value` is valid JSON.
  Fields& json(std::string_view name, std::string_view value);

  std::string_view view() const { return out_; }
  /// Forgets all that was added since `view()` had this size.
  void truncate(std::size_t size) { out_.resize(size); }

 private:
  void begin(std::string_view name);

  bool json_;
  std::string out_;
};

class LogBuffer;

/// Writes JSON lines, or text for people, from a thread of its own. Thread-safe; never throws.
class Logger {
 public:
  explicit Logger(LogOptions options);
  /// Waits for the remaining lines to be written. It gives up on standard output as `finish_by`
  /// says, but never on the user's sink, which must not be in use afterwards.
  ~Logger();

  bool enabled(LogLevel level) const { return level >= level_; }
  /// Never `automatic`.
  LogFormat format() const { return format_; }
  const std::vector<std::string>& loggable_fields() const { return loggable_fields_; }
  Fields fields() const { return Fields{format()}; }

  /// Does not wait for the sink, so that a blocked log cannot stop a heartbeat. Once a few MiB are
  /// waiting, lines are dropped, and their number is logged when the sink works again.
  void write(LogLevel level, std::string_view message);
  void write(LogLevel level, std::string_view message, const Fields& fields);
  void write(LogLevel level, std::string_view message, const Fields& fields, Time time);

  /// Waits while the sink is far behind, so that jobs slow down and lose no line. Once `stop` has
  /// fired, it waits only for a sink that is still taking lines.
  void write_paced(LogLevel level, std::string_view message, const Fields& fields, Time time,
                   const std::stop_token& stop);
  /// Whether paced lines wait for a sink that has taken nothing for a second.
  bool holds_up_jobs() const;
  /// Whether the last lines could not be written.
  bool is_losing_lines() const;
  /// Fires with `finish_by`.
  const std::stop_token& shutdown_token() const { return shutdown_token_; }

  /// Waits, for a second at most, until all lines so far have reached the sink.
  void flush();
  /// The process is shutting down, and waits for a blocked standard output until the deadline.
  void finish_by(SteadyTime deadline);

 private:
  void append_line(std::string& out, LogLevel level, std::string_view message, const Fields& fields,
                   Time time) const;

  LogLevel level_;
  LogFormat format_;
  std::vector<std::string> loggable_fields_;
  std::string pid_field_;
  std::stop_source shutdown_;
  std::stop_token shutdown_token_ = shutdown_.get_token();
  std::unique_ptr<LogBuffer> buffer_;
};

}  // namespace interlock::telemetry

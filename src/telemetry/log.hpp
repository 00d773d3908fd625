#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include <interlock/logging.hpp>
#include <interlock/time.hpp>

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

/// Writes JSON lines, or text for people, from a thread of its own. Thread-safe; never throws.
class Logger {
 public:
  explicit Logger(LogOptions options);
  ~Logger();

  bool enabled(LogLevel level) const { return level >= options_.level; }
  /// Never `automatic`.
  LogFormat format() const { return options_.format; }
  Fields fields() const { return Fields{format()}; }

  /// Does not wait for the sink, so that a blocked log cannot stop a heartbeat.
  void write(LogLevel level, std::string_view message);
  void write(LogLevel level, std::string_view message, const Fields& fields);
  void write(LogLevel level, std::string_view message, const Fields& fields, Time time);

  /// Waits while the sink is far behind. Jobs call this, so that they slow down and lose no line.
  void keep_pace();
  /// Waits, for a second at most, until all lines so far have reached the sink.
  void flush();

 private:
  void deliver();

  LogOptions options_;
  std::string pid_field_;
  std::mutex mutex_;
  std::condition_variable has_lines_;
  std::condition_variable delivered_;
  std::string pending_;
  std::atomic<bool> behind_ = false;
  bool delivering_ = false;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace interlock::telemetry

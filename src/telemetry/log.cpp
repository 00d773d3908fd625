#include "telemetry/log.hpp"

#include <algorithm>
#include <array>

#include <unistd.h>

#include "support/text.hpp"
#include "telemetry/log_buffer.hpp"

namespace interlock::telemetry {
namespace {

std::string_view severity(LogLevel level) {
  constexpr std::array<std::string_view, 5> names{"DEBUG", "INFO", "WARN", "ERROR", "ERROR"};
  return names.at(static_cast<std::size_t>(level));
}

LogFormat chosen_format(const LogOptions& options) {
  if (options.format != LogFormat::automatic) return options.format;
  return !options.sink && ::isatty(STDOUT_FILENO) == 1 ? LogFormat::text : LogFormat::json;
}

}  // namespace

void Fields::begin(std::string_view name) {
  if (json_) {
    out_.append(",\"").append(name).append("\":");
  } else {
    out_.append(" ").append(name).append("=");
  }
}

Fields& Fields::text(std::string_view name, std::string_view value) {
  begin(name);
  if (json_) {
    append_json_string(out_, value);
  } else if (value.empty() || value.find(' ') != std::string_view::npos) {
    out_.append("\"").append(printable(value)).append("\"");
  } else {
    out_ += printable(value);
  }
  return *this;
}

Fields& Fields::integer(std::string_view name, std::int64_t value) {
  begin(name);
  out_ += std::to_string(value);
  return *this;
}

Fields& Fields::seconds(std::string_view name, Duration value) {
  begin(name);
  append_seconds(out_, value);
  return *this;
}

Fields& Fields::time(std::string_view name, Time value) {
  begin(name);
  if (json_) out_ += '"';
  append_iso8601(out_, value);
  if (json_) out_ += '"';
  return *this;
}

Fields& Fields::json(std::string_view name, std::string_view value) {
  begin(name);
  if (!json_) {
    out_ += printable(value);
    return *this;
  }
  out_ += value;
  // Only between the tokens of an array or an object can JSON hold a raw line break.
  if (value.front() == '[' || value.front() == '{') {
    const auto breaks_line = [](char each) { return each == '\n' || each == '\r'; };
    std::replace_if(out_.end() - std::ssize(value), out_.end(), breaks_line, ' ');
  }
  return *this;
}

Logger::Logger(LogOptions options)
    : level_{options.level},
      format_{chosen_format(options)},
      loggable_fields_{std::move(options.loggable_fields)},
      pid_field_{fields().integer("pid", ::getpid()).view()} {
  const auto report_drops = [this](std::string& out, std::int64_t count) {
    append_line(out, LogLevel::error, "lines were dropped while the log was not being read",
                fields().integer("dropped_lines", count), wall_now());
  };
  buffer_ = std::make_unique<LogBuffer>(std::move(options.sink), report_drops);
}

Logger::~Logger() = default;

void Logger::write(LogLevel level, std::string_view message) {
  write(level, message, fields());
}

void Logger::write(LogLevel level, std::string_view message, const Fields& fields) {
  write(level, message, fields, wall_now());
}

void Logger::write(LogLevel level, std::string_view message, const Fields& fields, Time time) {
  if (!enabled(level)) return;
  const auto line = [&](std::string& out) { append_line(out, level, message, fields, time); };
  buffer_->add(std::cref(line));
}

void Logger::write_paced(LogLevel level, std::string_view message, const Fields& fields, Time time,
                         const std::stop_token& stop) {
  if (!enabled(level)) return;
  const auto line = [&](std::string& out) { append_line(out, level, message, fields, time); };
  buffer_->add_paced(std::cref(line), stop);
}

bool Logger::holds_up_jobs() const {
  return buffer_->holds_up_jobs();
}

bool Logger::is_losing_lines() const {
  return buffer_->is_losing_lines();
}

void Logger::flush() {
  buffer_->flush();
}

void Logger::finish_by(SteadyTime deadline) {
  buffer_->finish_by(deadline);
  shutdown_.request_stop();
}

void Logger::append_line(std::string& out, LogLevel level, std::string_view message,
                         const Fields& fields, Time time) const {
  if (format() == LogFormat::json) {
    out.append(R"({"severity":")").append(severity(level)).append(R"(","time":")");
    append_iso8601(out, time);
    append_json_string(out.append(R"(","message":)"), message);
    out.append(pid_field_).append(fields.view()).append("}\n");
  } else {
    append_iso8601(out, time);
    out.append(" ").append(severity(level)).append(6 - severity(level).size(), ' ');
    out.append(printable(message)).append(fields.view()).append("\n");
  }
}

}  // namespace interlock::telemetry

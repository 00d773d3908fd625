#include "telemetry/log.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include <unistd.h>

#include "support/text.hpp"
#include "support/time.hpp"
#include "support/waiting.hpp"

namespace interlock::telemetry {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t bytes_when_behind = std::size_t{512} * 1024;
constexpr std::size_t most_pending_bytes = std::size_t{64} << 20;

std::string_view severity(LogLevel level) {
  constexpr std::array<std::string_view, 5> names{"DEBUG", "INFO", "WARN", "ERROR", "ERROR"};
  return names.at(static_cast<std::size_t>(level));
}

void write_to_standard_output(std::string_view lines) {
  while (!lines.empty()) {
    const ssize_t written = ::write(STDOUT_FILENO, lines.data(), lines.size());
    if (written >= 0) {
      lines.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd output{STDOUT_FILENO, POLLOUT, 0};
      poll_until({&output, 1}, SteadyTime::max());
    } else if (errno != EINTR) {
      return;
    }
  }
}

/// A log whose reader has gone must not kill the process. This changes only the calling thread.
void block_broken_pipe_signal() {
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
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

Logger::Logger(LogOptions options) : options_{std::move(options)} {
  if (options_.format == LogFormat::automatic) {
    const bool terminal = !options_.sink && ::isatty(STDOUT_FILENO) == 1;
    options_.format = terminal ? LogFormat::text : LogFormat::json;
  }
  if (!options_.sink) options_.sink = write_to_standard_output;
  pid_field_ = fields().integer("pid", ::getpid()).view();
  thread_ = std::thread{[this] { deliver(); }};
}

Logger::~Logger() {
  {
    const std::lock_guard lock{mutex_};
    closing_ = true;
  }
  has_lines_.notify_one();
  thread_.join();
}

void Logger::write(LogLevel level, std::string_view message) {
  write(level, message, fields());
}

void Logger::write(LogLevel level, std::string_view message, const Fields& fields) {
  write(level, message, fields, wall_now());
}

void Logger::write(LogLevel level, std::string_view message, const Fields& fields, Time time) {
  if (!enabled(level)) return;
  std::unique_lock lock{mutex_};
  if (pending_.size() > most_pending_bytes) return;
  const bool was_idle = pending_.empty() && !delivering_;
  if (format() == LogFormat::json) {
    pending_.append(R"({"severity":")").append(severity(level)).append(R"(","time":")");
    append_iso8601(pending_, time);
    append_json_string(pending_.append(R"(","message":)"), message);
    pending_.append(pid_field_).append(fields.view()).append("}\n");
  } else {
    append_iso8601(pending_, time);
    pending_.append(" ").append(severity(level)).append(6 - severity(level).size(), ' ');
    pending_.append(printable(message)).append(fields.view()).append("\n");
  }
  const bool fell_behind = pending_.size() > bytes_when_behind && !behind_.exchange(true);
  lock.unlock();
  if (was_idle || fell_behind) has_lines_.notify_one();
}

void Logger::keep_pace() {
  if (!behind_.load(std::memory_order_relaxed)) return;
  std::unique_lock lock{mutex_};
  delivered_.wait(lock, [this] { return !behind_; });
}

void Logger::flush() {
  std::unique_lock lock{mutex_};
  delivered_.wait_for(lock, 1s, [this] { return pending_.empty() && !delivering_; });
}

void Logger::deliver() {
  name_this_thread("log");
  block_broken_pipe_signal();
  std::string lines;
  std::unique_lock lock{mutex_};
  for (;;) {
    has_lines_.wait(lock, [this] { return closing_ || !pending_.empty(); });
    if (pending_.empty()) return;
    lines.swap(pending_);
    behind_ = false;
    delivering_ = true;
    lock.unlock();
    delivered_.notify_all();
    try {
      options_.sink(lines);
    } catch (...) {
      // ignored: there is nowhere left to report it.
    }
    lines.clear();
    lock.lock();
    // A short rest lets lines gather, so that a busy server does not pay for a write each.
    has_lines_.wait_for(lock, 500us, [this] { return closing_ || behind_; });
    delivering_ = false;
    delivered_.notify_all();
  }
}

}  // namespace interlock::telemetry

#include "cli/command_worker.hpp"

#include <array>
#include <cerrno>
#include <csignal>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"
#include "support/waiting.hpp"

namespace interlock {

/// Its name is the `error_class` that operators see.
class CommandFailed : public Error {
 public:
  using Error::Error;
};

namespace cli {
namespace {

constexpr std::size_t longest_line = 8192;
constexpr std::size_t tail_bytes = 2000;

/// A file in memory, unlike a pipe, never waits for a command that does not read it.
FileDescriptor input_with(std::string_view payload) {
  FileDescriptor file{::memfd_create("job", MFD_CLOEXEC)};
  const std::string line = std::string{payload} + '\n';
  if (!file || ::pwrite(file.get(), line.data(), line.size(), 0) != std::ssize(line)) {
    throw Error{"cannot hand a job to its command: " + error_text(errno)};
  }
  return file;
}

/// Moves a cut back to the start of the UTF-8 character that it falls in.
std::size_t character_start(std::string_view text, std::size_t cut) {
  for (int step = 0; step < 3 && cut > 0 && (text[cut] & 0xC0) == 0x80; ++step) --cut;
  return cut;
}

/// One output stream of a command, logged line by line.
class Output {
 public:
  Output(const Context& job, LogLevel level) : job_{job}, level_{level} {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) < 0)
      throw Error{"cannot open a pipe: " + error_text(errno)};
    reader_ = FileDescriptor{ends[0]};
    writer_ = FileDescriptor{ends[1]};
    ::fcntl(reader_.get(), F_SETFL, O_NONBLOCK);
  }

  /// The write end stays open here too, so the pipe never reports an end that `poll` would spin on.
  int writer() const { return writer_.get(); }
  pollfd readable() const { return {reader_.get(), POLLIN, 0}; }

  /// Logs what the pipe holds now, and no more than a full pipe.
  void drain() {
    std::array<char, longest_line> chunk{};
    for (ssize_t room = ::fcntl(reader_.get(), F_GETPIPE_SZ); room > 0;) {
      const ssize_t size = ::read(reader_.get(), chunk.data(), chunk.size());
      if (size <= 0) return;
      take({chunk.data(), static_cast<std::size_t>(size)});
      room -= size;
    }
  }

  void finish() {
    drain();
    log(std::exchange(unfinished_, {}));
  }

  std::string_view tail() const {
    return std::string_view{tail_}.substr(0, tail_.find_last_not_of(" \t\r\n") + 1);
  }

 private:
  void take(std::string_view bytes) {
    tail_ += bytes;
    if (tail_.size() > tail_bytes)
      tail_.erase(0, character_start(tail_, tail_.size() - tail_bytes));

    std::string_view rest = unfinished_ += bytes;
    while (true) {
      const std::size_t newline = rest.find('\n');
      const bool whole = newline <= longest_line;
      if (!whole && rest.size() <= longest_line) break;
      const std::size_t end = whole ? newline : character_start(rest, longest_line);
      log(rest.substr(0, end));
      rest.remove_prefix(whole ? end + 1 : end);
    }
    unfinished_.erase(0, unfinished_.size() - rest.size());
  }

  void log(std::string_view line) const {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!line.empty()) job_.log(line, level_);
  }

  const Context& job_;
  LogLevel level_;
  FileDescriptor reader_;
  FileDescriptor writer_;
  std::string unfinished_;
  std::string tail_;
};

}  // namespace

Outcome CommandWorker::operator()(Context& job) const {
  const FileDescriptor input = input_with(job.payload());
  Output output{job, LogLevel::info};
  Output errors{job, LogLevel::warn};
  ChildOptions options = process;
  options.input = input.get();
  options.output = output.writer();
  options.error = errors.writer();
  for (const auto& [name, value] : job.environment()) options.environment[name] = value;
  options.environment["INTERLOCK_JID"] = job.jid();
  options.environment["INTERLOCK_ATTEMPT"] = std::to_string(job.attempt());
  options.environment["INTERLOCK_CORRELATION_ID"] = job.correlation_id();
  ChildProcess child{options};

  const Wakeup stopped;
  const std::stop_callback on_stop{job.stop_token(), [&] { stopped.notify(); }};
  std::array<pollfd, 4> events{{{child.exit_descriptor(), POLLIN, 0},
                                {stopped.descriptor(), POLLIN, 0},
                                output.readable(),
                                errors.readable()}};
  std::optional<SteadyTime> kill_at;
  while (events[0].revents == 0) {
    poll_until(events, kill_at.value_or(steady_now() + std::chrono::hours{1}));
    output.drain();
    errors.drain();
    if (events[1].revents != 0) {
      stopped.clear();
      child.signal(SIGTERM);
      kill_at = steady_now() + kill_after;
    } else if (kill_at && steady_now() >= *kill_at) {
      child.signal(SIGKILL);
      kill_at.reset();
    }
  }
  const ExitStatus status = child.wait();
  output.finish();
  errors.finish();

  if (status.success()) return Outcome::done();
  job.throw_if_stopped();
  throw CommandFailed{fmt::format("{} {}{}{}", process.argv.front(), status.describe(),
                                  errors.tail().empty() ? "" : ": ", errors.tail())};
}

}  // namespace cli
}  // namespace interlock

#include "server/execute/command_worker.hpp"

#include <array>
#include <csignal>
#include <memory>

#include <fcntl.h>
#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "server/execute/job_context.hpp"
#include "server/execute/shortage_queue.hpp"
#include "support/descriptors.hpp"
#include "support/waiting.hpp"

namespace interlock {

/// Its name is the `error_class` that operators see.
class CommandFailed : public Error {
 public:
  using Error::Error;
};

namespace server {
namespace {

constexpr std::size_t longest_line = 8192;
constexpr std::size_t tail_bytes = 2000;
/// After this long, the server puts the job back, and its thread is free for other work.
constexpr Duration longest_wait_to_start = std::chrono::seconds{10};

/// Moves a cut back to the start of the UTF-8 character that it falls in.
std::size_t character_start(std::string_view text, std::size_t cut) {
  for (int step = 0; step < 3 && cut > 0 && (text[cut] & 0xC0) == 0x80; ++step) --cut;
  return cut;
}

/// One output stream of a command, logged line by line.
class Output {
 public:
  Output(const Context& job, LogLevel level) : job_{job}, level_{level} {}

  /// Returns the end for the command to write to.
  FileDescriptor open() {
    DescriptorPair pipe = spare_pipe();
    reader_ = std::move(pipe.first);
    ::fcntl(reader_.get(), F_SETFL, O_NONBLOCK);
    return std::move(pipe.second);
  }

  pollfd readable() const { return {reader_.get(), POLLIN, 0}; }

  /// Logs what the pipe holds now, and no more than a full pipe.
  void drain() {
    std::array<char, longest_line> chunk{};
    for (ssize_t room = ::fcntl(reader_.get(), F_GETPIPE_SZ); room > 0;) {
      const ssize_t size = ::read(reader_.get(), chunk.data(), chunk.size());
      // `poll` would spin on a pipe that has no writer left.
      if (size == 0) reader_ = {};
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
  std::string unfinished_;
  std::string tail_;
};

/// A command that has started. It holds three descriptors.
class RunningCommand {
 public:
  RunningCommand(ChildOptions options, const Context& job)
      : output_{job, LogLevel::info}, errors_{job, LogLevel::warn} {
    const FileDescriptor output = output_.open();
    const FileDescriptor errors = errors_.open();
    // A file in memory, unlike a pipe, never waits for a command that does not read it.
    const FileDescriptor input = spare_memory_file("job", std::string{job.payload()} + '\n');
    options.input = input.get();
    options.output = output.get();
    options.error = errors.get();
    child_.emplace(options);
  }

  /// Logs its output until it has ended, and its descendants with it.
  ExitStatus wait(const std::stop_token& stop, Duration kill_after) {
    const std::stop_callback on_stop{stop, [&] { child_->stop(kill_after); }};
    log_until_exit();
    const ExitStatus status = child_->wait();
    // After a stop, its descendants may be tidying up, and have until `kill_after` for that.
    if (!status.was_stopped || !stop.stop_requested()) child_->signal(SIGKILL);
    log_until_exit();
    output_.finish();
    errors_.finish();
    return status;
  }

  std::string_view last_errors() const { return errors_.tail(); }

 private:
  void log_until_exit() {
    for (;;) {
      std::array<pollfd, 3> events{
          {{child_->exit_descriptor(), POLLIN, 0}, output_.readable(), errors_.readable()}};
      poll_until(events, SteadyTime::max());
      if (events[0].revents != 0) return;
      if (events[1].revents != 0) output_.drain();
      if (events[2].revents != 0) errors_.drain();
    }
  }

  Output output_;
  Output errors_;
  std::optional<ChildProcess> child_;
};

ChildOptions options_for(Context& job, ChildOptions options) {
  for (const auto& [name, value] : job.environment()) options.environment[name] = value;
  options.environment["INTERLOCK_JID"] = job.jid();
  options.environment["INTERLOCK_ATTEMPT"] = std::to_string(job.attempt());
  options.environment["INTERLOCK_CORRELATION_ID"] = job.correlation_id();
  return options;
}

/// Descriptors and processes are shared by all workers of the process.
ShortageQueue& shortage_queue() {
  static ShortageQueue queue;
  return queue;
}

/// Waits out a shortage, which does not count toward the job's timeout.
std::unique_ptr<RunningCommand> start(const ChildOptions& options, Context& job) {
  std::unique_ptr<RunningCommand> command;
  JobContext* delayed = nullptr;
  const auto attempt = [&] { command = std::make_unique<RunningCommand>(options, job); };
  const auto before_waiting = [&] {
    delayed = dynamic_cast<JobContext*>(&job);
    if (delayed != nullptr) delayed->restart_timeout(2 * longest_wait_to_start);
  };
  if (!shortage_queue().retry(attempt, before_waiting, steady_now() + longest_wait_to_start,
                              job.stop_token())) {
    throw Interrupted{"the job was asked to stop before its command could start"};
  }
  if (delayed != nullptr) delayed->restart_timeout(Duration::zero());
  return command;
}

}  // namespace

Outcome CommandWorker::operator()(Context& job) const {
  job.throw_if_stopped();
  std::unique_ptr<RunningCommand> command = start(options_for(job, process), job);
  const ExitStatus status = command->wait(job.stop_token(), kill_after);
  const std::string errors{command->last_errors()};
  command.reset();
  shortage_queue().notify();

  // Many programs answer SIGTERM by exiting with 0, though their work is not done.
  if (status.was_stopped) {
    job.interrupt();
    throw Interrupted{"the command was told to stop"};
  }
  if (status.success()) return Outcome::done();
  job.throw_if_stopped();
  throw CommandFailed{fmt::format("{} {}{}{}", process.argv.front(), status.describe(),
                                  errors.empty() ? "" : ": ", errors)};
}

}  // namespace server
}  // namespace interlock

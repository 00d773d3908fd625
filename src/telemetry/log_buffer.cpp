#include "telemetry/log_buffer.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <optional>
#include <system_error>

#include <unistd.h>

#include "support/waiting.hpp"

namespace interlock::telemetry {
namespace {

using namespace std::chrono_literals;

/// Past this, paced lines wait.
constexpr std::size_t bytes_when_behind = std::size_t{512} << 10;
/// Past this, paced lines that may no longer wait are dropped, which leaves room for the server's.
constexpr std::size_t most_paced_bytes = std::size_t{2} << 20;
constexpr std::size_t most_bytes = std::size_t{3} << 20;
/// A sink that has been busy with one call for this long counts as blocked.
constexpr Duration time_until_blocked = 1s;

void write_to_standard_output(std::string_view lines) {
  while (!lines.empty()) {
    const ssize_t written = ::write(STDOUT_FILENO, lines.data(), lines.size());
    if (written >= 0) {
      lines.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd output{STDOUT_FILENO, POLLOUT, 0};
      poll_until({&output, 1}, SteadyTime::max());
    } else if (errno != EINTR) {
      throw std::system_error{errno, std::generic_category()};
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

struct LogBuffer::State {
  using Lock = std::unique_lock<std::mutex>;

  State(Sink chosen_sink, ReportDrops reporter)
      : sink{std::move(chosen_sink)}, report_drops{std::move(reporter)} {}

  bool is_behind() const { return pending.size() > bytes_when_behind; }
  bool is_idle() const { return pending.empty() && !delivering_since; }
  SteadyTime blocked_at() const {
    return delivering_since.value_or(steady_now()) + time_until_blocked;
  }

  void add(Lock lock, const AppendLine& append, std::size_t limit) {
    if (pending.size() > limit) {
      ++dropped;
      return;
    }
    const bool was_idle = is_idle();
    const bool was_behind = is_behind();
    append(pending);
    const bool is_news = was_idle || was_behind != is_behind();
    lock.unlock();
    if (is_news) has_lines.notify_one();
  }

  /// Waits until `done`, or until the sink is blocked and the deadline has passed.
  void wait_unless_blocked(Lock& lock, const auto& done, SteadyTime deadline = {}) {
    while (!done()) {
      const SteadyTime limit = std::max(deadline, blocked_at());
      if (steady_now() >= limit) return;
      progress.wait_until(lock, limit);
    }
  }

  void deliver() {
    name_this_thread("log");
    block_broken_pipe_signal();
    std::string lines;
    Lock lock{mutex};
    for (;;) {
      has_lines.wait(lock, [this] { return closing || !pending.empty(); });
      if (pending.empty()) return;
      if (dropped > 0) report_drops(pending, std::exchange(dropped, 0));
      lines.swap(pending);
      delivering_since = steady_now();
      lock.unlock();
      progress.notify_all();
      try {
        sink(lines);
        has_failed = false;
      } catch (...) {
        has_failed = true;
      }
      const bool was_large = lines.size() > 2 * bytes_when_behind;
      lines.clear();
      if (was_large) lines.shrink_to_fit();
      lock.lock();
      // A short rest lets lines gather, so that a busy server does not pay for a write each.
      has_lines.wait_for(lock, 500us, [this] { return closing || is_behind(); });
      delivering_since.reset();
      if (pending.empty()) progress.notify_all();
    }
  }

  Sink sink;
  ReportDrops report_drops;
  std::mutex mutex;
  std::condition_variable has_lines;
  std::condition_variable_any progress;
  std::string pending;
  std::int64_t dropped = 0;
  std::optional<SteadyTime> delivering_since;
  std::optional<SteadyTime> finish_by;
  bool closing = false;
  std::atomic<bool> has_failed = false;
};

LogBuffer::LogBuffer(Sink sink, ReportDrops report_drops)
    : writes_to_standard_output_{!sink},
      state_{std::make_shared<State>(sink ? std::move(sink) : Sink{write_to_standard_output},
                                     std::move(report_drops))},
      thread_{[state = state_] { state->deliver(); }} {}

LogBuffer::~LogBuffer() {
  State::Lock lock{state_->mutex};
  state_->closing = true;
  state_->has_lines.notify_one();
  if (writes_to_standard_output_) {
    const auto is_idle = [this] { return state_->is_idle(); };
    state_->wait_unless_blocked(lock, is_idle, state_->finish_by.value_or(steady_now() + 10s));
    if (!is_idle()) {
      // With nothing more to deliver, the thread uses nothing but the state.
      state_->pending.clear();
      thread_.detach();
      return;
    }
  }
  lock.unlock();
  thread_.join();
}

void LogBuffer::add(const AppendLine& append) {
  state_->add(State::Lock{state_->mutex}, append, most_bytes);
}

void LogBuffer::add_paced(const AppendLine& append, const std::stop_token& stop) {
  State::Lock lock{state_->mutex};
  const auto has_room = [this] { return !state_->is_behind(); };
  if (!has_room() && !state_->progress.wait(lock, stop, has_room)) {
    state_->wait_unless_blocked(lock, has_room);
  }
  state_->add(std::move(lock), append, most_paced_bytes);
}

bool LogBuffer::holds_up_jobs() const {
  const std::lock_guard lock{state_->mutex};
  return state_->is_behind() && steady_now() >= state_->blocked_at();
}

bool LogBuffer::is_losing_lines() const {
  return state_->has_failed;
}

void LogBuffer::flush() {
  State::Lock lock{state_->mutex};
  state_->progress.wait_until(lock, state_->blocked_at(), [this] { return state_->is_idle(); });
}

void LogBuffer::finish_by(SteadyTime deadline) {
  const std::lock_guard lock{state_->mutex};
  state_->finish_by = deadline;
}

}  // namespace interlock::telemetry

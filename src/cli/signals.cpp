#include "cli/signals.hpp"

#include <array>
#include <atomic>
#include <cerrno>

#include <fcntl.h>
#include <unistd.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"
#include "support/waiting.hpp"

namespace interlock::cli {
namespace {

// A handler and a pipe, because a blocked signal would stay blocked in programs that workers start,
// and would not be blocked in threads that began before `run_cli`. The pipe is never closed: a
// handler may be running at any time.
std::array<int, 2> pipe_ends{-1, -1};
constexpr char no_more_signals = 0;
std::atomic<bool> saw_signal_to_end = false;

void forward(int signal) {
  const int saved = errno;
  if (signal == SIGTERM || signal == SIGINT) saw_signal_to_end = true;
  const char number = static_cast<char>(signal);
  [[maybe_unused]] const ssize_t written = ::write(pipe_ends[1], &number, 1);
  errno = saved;
}

}  // namespace

bool was_told_to_end() {
  return saw_signal_to_end;
}

SignalWatcher::SignalWatcher(std::initializer_list<int> signals, std::function<void(int)> react) {
  if (pipe_ends[0] < 0 && ::pipe2(pipe_ends.data(), O_CLOEXEC) < 0) {
    throw Error{"cannot watch for signals: " + error_text(errno)};
  }
  thread_ = std::jthread{[react = std::move(react)] {
    name_this_thread("signals");
    for (char number = 0;;) {
      if (::read(pipe_ends[0], &number, 1) != 1) continue;
      if (number == no_more_signals) return;
      react(number);
    }
  }};
  struct sigaction action{};
  action.sa_handler = forward;
  action.sa_flags = SA_RESTART;
  for (const int signal : signals) {
    earlier_.push_back({signal, {}});
    ::sigaction(signal, &action, &earlier_.back().second);
  }
}

SignalWatcher::~SignalWatcher() {
  for (const auto& [signal, action] : earlier_) ::sigaction(signal, &action, nullptr);
  forward(no_more_signals);
}

}  // namespace interlock::cli

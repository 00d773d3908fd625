#pragma once

#include <csignal>
#include <functional>
#include <initializer_list>
#include <thread>
#include <utility>
#include <vector>

namespace interlock::cli {

/// Whether a SignalWatcher has ever caught SIGTERM or SIGINT.
bool was_told_to_end();

/// While it lives, each of these signals calls `react` on a thread of its own. One at a time.
class SignalWatcher {
 public:
  SignalWatcher(std::initializer_list<int> signals, std::function<void(int signal)> react);
  ~SignalWatcher();

 private:
  std::vector<std::pair<int, struct sigaction>> earlier_;
  std::jthread thread_;
};

}  // namespace interlock::cli

#pragma once

#include <cstdio>
#include <cstdlib>
#include <future>
#include <thread>
#include <utility>

namespace interlock::cli {

/// Runs `work` on a thread that nobody has to wait for, because its service may never answer. The
/// work must own all that it uses, unless its caller ends with `exit_at_once` on giving up.
template <class Work>
auto start_detached(Work work) {
  std::packaged_task<decltype(work())()> task{std::move(work)};
  auto result = task.get_future().share();
  std::thread{std::move(task)}.detach();
  return result;
}

/// Ends the process without destroying anything that other threads may be using.
[[noreturn]] inline void exit_at_once(int code) {
  std::fflush(nullptr);
  std::_Exit(code);
}

}  // namespace interlock::cli

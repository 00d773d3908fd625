#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <thread>

namespace interlock {

class Context;

struct FatalSignal {
  int number;
  /// The job on the thread that caused it. Null if there was none, or another process sent it.
  const Context* job;

  /// That thread's return addresses, the innermost first. None if its stack is too damaged.
  static std::span<void* const> await_stack();
};

/// While it lives, the first fatal signal is reported before it takes its course. There can be one
/// in a process.
///
/// Little is safe in a signal handler, so `report` runs on a thread of its own while the faulting
/// one waits. If it hangs, say on a lock that the other holds, the process dies without it.
class FatalSignalHandler {
 public:
  static constexpr std::chrono::milliseconds longest_report{2000};

  explicit FatalSignalHandler(std::function<void(const FatalSignal&)> report);
  ~FatalSignalHandler();
  FatalSignalHandler(const FatalSignalHandler&) = delete;
  FatalSignalHandler& operator=(const FatalSignalHandler&) = delete;

 private:
  std::jthread thread_;
};

/// While it lives, this thread has a second stack, so that a handler can run when the first is
/// full.
class SignalStack {
 public:
  SignalStack();
  ~SignalStack();
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;

 private:
  void* memory_ = nullptr;
};

}  // namespace interlock

#pragma once

#include <functional>
#include <span>
#include <stop_token>
#include <thread>

#include <poll.h>

#include "support/file_descriptor.hpp"
#include "support/time.hpp"

namespace interlock {

/// Returns false if the token fired first.
bool sleep_unless_stopped(const std::stop_token& stop, Duration duration);

/// `poll` with a precise deadline. Returns whether any descriptor is ready.
bool poll_until(std::span<pollfd> descriptors, SteadyTime deadline);

/// Wakes a thread that waits in `poll`. Thread-safe; several notifications count as one.
class Wakeup {
 public:
  Wakeup();
  void notify() const;
  void clear() const;
  int descriptor() const { return event_.get(); }

 private:
  FileDescriptor event_;
};

/// Calls `step` on a thread of its own until destroyed, each time after the wait that it returned.
class Repeater {
 public:
  Repeater(const char* thread_name, std::function<Duration()> step);
  /// Cuts the current or the next wait short.
  void hurry() const { wakeup_.notify(); }
  /// Lets it end while others do, before the destructor waits for it.
  void request_stop() { thread_.request_stop(); }

 private:
  Wakeup wakeup_;
  std::jthread thread_;
};

/// As `top` and debuggers show it; at most 15 characters.
void name_this_thread(const char* name);

}  // namespace interlock

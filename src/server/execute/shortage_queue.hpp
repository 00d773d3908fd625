#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <stop_token>

#include "support/time.hpp"

namespace interlock::server {

/// Threads that wait for descriptors, processes or memory, in the order in which they came. Only
/// the first of them tries again, so that waiting costs little and nobody starves. Thread-safe.
class ShortageQueue {
 public:
  /// Calls `attempt` until it throws no std::system_error, and throws that error once the deadline
  /// has passed. Calls `before_waiting` if the thread has to wait. Returns false if it was stopped.
  bool retry(const std::function<void()>& attempt, const std::function<void()>& before_waiting,
             SteadyTime deadline, const std::stop_token& stop);

  /// Says that something was given back.
  void notify();

 private:
  class Place;

  std::mutex mutex_;
  std::list<std::condition_variable_any> waiters_;
  /// What the first waiter last failed with.
  std::exception_ptr shortage_;
  bool released_ = false;
};

}  // namespace interlock::server

#pragma once

#include <cstdint>

#include "support/time.hpp"

namespace interlock::redis {

/// What the calling thread has asked of Redis, so that a job's log line can show its share.
struct Usage {
  std::int64_t calls = 0;
  Duration duration{};
  std::int64_t lost_replies = 0;

  static Usage& of_this_thread() {
    thread_local Usage usage;
    return usage;
  }

  /// Adds its own lifetime to this thread's usage.
  class Meter {
   public:
    explicit Meter(std::int64_t commands) { of_this_thread().calls += commands; }
    ~Meter() { of_this_thread().duration += steady_now() - start_; }
    Meter(const Meter&) = delete;
    Meter& operator=(const Meter&) = delete;

    SteadyTime start() const { return start_; }

   private:
    SteadyTime start_ = steady_now();
  };
};

}  // namespace interlock::redis

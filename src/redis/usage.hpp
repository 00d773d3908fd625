#pragma once

#include <cstdint>

#include <interlock/time.hpp>

namespace interlock::redis {

/// What the calling thread has asked of Redis, so that a job's log line can show its share.
struct Usage {
  std::int64_t calls = 0;
  Duration duration{};

  static Usage& of_this_thread() {
    thread_local Usage usage;
    return usage;
  }
};

}  // namespace interlock::redis

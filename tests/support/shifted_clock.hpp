#pragma once

#include <chrono>
#include <cstdint>
#include <fstream>

#include "support/redis_server.hpp"

namespace interlock::test {

/// Restarts a Redis with a wall clock that the test can move.
class ShiftedClock {
 public:
  explicit ShiftedClock(RedisServer& redis) {
    redis.stop();
    redis.start({"env", "LD_PRELOAD=" INTERLOCK_BINARY_DIR "/tests/libclock_shift.so",
                 "INTERLOCK_CLOCK_SHIFT=" + path_});
  }

  /// How far it is ahead of the true time from now on.
  void set(std::chrono::seconds shift) const {
    const std::int64_t seconds = shift.count();
    std::fstream file{path_, std::ios::in | std::ios::out | std::ios::binary};
    file.write(reinterpret_cast<const char*>(&seconds), sizeof seconds);
  }

 private:
  Folder folder_;
  std::string path_ = folder_.write("shift", std::string(sizeof(std::int64_t), '\0'));
};

}  // namespace interlock::test

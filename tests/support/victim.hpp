#pragma once

#include <csignal>

#include "support/redis_server.hpp"

namespace interlock::test {

/// A server in a process of its own, for a test to kill or freeze. tests/victim.cpp has its
/// workers.
class Victim : public Program {
 public:
  explicit Victim(const RedisServer& redis)
      : Program{{.argv = {INTERLOCK_BINARY_DIR "/tests/interlock_victim", redis.url()}}} {}

  /// One with a cron entry for every second, and a wall clock that is off by `skew`, such as "-5".
  Victim(const RedisServer& redis, const std::string& skew)
      : Program{{.argv = {INTERLOCK_BINARY_DIR "/tests/interlock_victim", redis.url(), skew}}} {}

  /// One whose heartbeat lasts an hour.
  struct Patient {};
  Victim(const RedisServer& redis, Patient /*tag*/) : Victim{redis, std::string{"patient"}} {}

  void kill() {
    signal(SIGKILL);
    wait();
  }
};

}  // namespace interlock::test

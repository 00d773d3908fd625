#pragma once

#include <functional>
#include <optional>
#include <string>

#include "support/waiting.hpp"
#include "telemetry/log.hpp"

namespace interlock::server {

/// Logs the first of a run of failures, and then how long they lasted. Not thread-safe.
class Trouble {
 public:
  /// `activity` completes "cannot ...".
  Trouble(const char* activity, telemetry::Logger& logger) : activity_{activity}, logger_{logger} {}

  /// Returns how long to wait before trying again.
  Duration failed(std::string_view cause);
  void succeeded();

 private:
  const char* activity_;
  telemetry::Logger& logger_;
  std::optional<SteadyTime> since_;
};

/// Background work that goes on whatever it throws. `step` returns the wait before the next.
class Chore {
 public:
  Chore(const char* thread_name, const char* activity, telemetry::Logger& logger,
        std::function<Duration()> step);

  void hurry() const { repeater_.hurry(); }
  void request_stop() { repeater_.request_stop(); }

 private:
  Trouble trouble_;
  Repeater repeater_;
};

/// Inside a `catch`, the message of whatever was thrown.
std::string current_exception_text();

}  // namespace interlock::server

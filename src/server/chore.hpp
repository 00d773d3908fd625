#pragma once

#include <functional>
#include <string>

#include "server/health.hpp"
#include "support/waiting.hpp"

namespace interlock::server {

/// Background work that goes on whatever it throws. `step` returns the wait before the next.
class Chore {
 public:
  Chore(const char* thread_name, const char* activity, Health& health,
        std::function<Duration()> step, Trouble::Effect effect = Trouble::Effect::stops_work);

  void hurry() const { repeater_.hurry(); }
  void request_stop() { repeater_.request_stop(); }

 private:
  Duration attempt(const std::function<Duration()>& step);

  Trouble trouble_;
  Repeater repeater_;
};

/// Inside a `catch`, the message of whatever was thrown.
std::string current_exception_text();

}  // namespace interlock::server

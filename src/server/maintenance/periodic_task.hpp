#pragma once

#include <functional>
#include <string>

#include "server/observe/health.hpp"
#include "support/waiting.hpp"

namespace interlock::server {

/// Background work that goes on whatever it throws. `step` returns the wait before the next.
class PeriodicTask {
 public:
  PeriodicTask(const char* thread_name, const char* activity, Health& health,
               std::function<Duration()> step,
               HealthCheck::Effect effect = HealthCheck::Effect::stops_work);

  void hurry() const { repeater_.hurry(); }
  void request_stop() { repeater_.request_stop(); }

 private:
  Duration attempt(const std::function<Duration()>& step);

  HealthCheck trouble_;
  Repeater repeater_;
};

}  // namespace interlock::server

#include "server/maintenance/periodic_task.hpp"

#include "support/text.hpp"

namespace interlock::server {

PeriodicTask::PeriodicTask(const char* thread_name, const char* activity, Health& health,
                           std::function<Duration()> step, HealthCheck::Effect effect)
    : trouble_{activity, health, effect},
      repeater_{thread_name, [this, step = std::move(step)] { return attempt(step); }} {}

Duration PeriodicTask::attempt(const std::function<Duration()>& step) {
  try {
    const Duration wait = step();
    trouble_.succeeded();
    // Clamped, so that a task can ask to wait for ever.
    return from_seconds(to_seconds(wait));
  } catch (...) {
    return trouble_.failed(current_exception_text());
  }
}

}  // namespace interlock::server

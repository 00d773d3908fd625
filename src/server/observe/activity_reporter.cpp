#include "server/observe/activity_reporter.hpp"

#include <utility>

#include <interlock/errors.hpp>

namespace interlock::server {

using namespace std::chrono_literals;

Duration ActivityReporter::step() {
  constexpr Duration history_interval = 5s;
  is_failing_ = true;
  send_pulse();
  // A quiet server may be killed at any moment.
  if (steady_now() >= history_due_ || core_.is_quiet()) {
    send_history();
    history_due_ = steady_now() + history_interval;
  }
  is_failing_ = false;
  return store::pulse_interval;
}

void ActivityReporter::finish() {
  if (is_failing_) return;
  try {
    send_pulse();
    send_history();
  } catch (const Error& cause) {
    logger_.write(LogLevel::warn,
                  std::string{"the last jobs are missing from the charts: "} + cause.what());
  }
}

void ActivityReporter::send_pulse() {
  const SteadyTime now = steady_now();
  const store::Pulse pulse{now - std::exchange(last_pulse_, now), classes_.take_activity()};
  for (Backlog& backlog : backlogs_) {
    for (const auto& [name, activity] : pulse.activity) backlog.activity[name] += activity;
  }
  if (!pulse.activity.empty()) store::add_pulse(store_, pulse);
}

void ActivityReporter::send_history() {
  for (auto& [resolution, activity] : backlogs_) {
    if (activity.empty()) continue;
    try {
      store::add_activity(store_, resolution, clock_.now(), activity);
    } catch (const OutcomeUnknown&) {
      // ignored: it has most likely run, and must not count twice.
    }
    activity.clear();
  }
}

}  // namespace interlock::server

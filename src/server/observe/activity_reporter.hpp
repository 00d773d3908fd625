#pragma once

#include <array>

#include "server/admit/job_classes.hpp"
#include "server/core.hpp"
#include "store/inspect/activity.hpp"

namespace interlock::server {

/// Tells Redis what each class has done: a pulse each second, and history less often, since that
/// costs Redis a write for each counter. Not thread-safe.
class ActivityReporter {
 public:
  ActivityReporter(JobClasses& classes, const SharedCore& core, store::Store& store,
                   const store::Clock& clock, telemetry::Logger& logger)
      : classes_{classes}, core_{core}, store_{store}, clock_{clock}, logger_{logger} {}

  /// Returns how long to wait before the next.
  Duration step();
  /// The last report, once no job runs. It gives up on a Redis that is in trouble.
  void finish();

 private:
  /// What history still lacks. It grows while Redis is full or away.
  struct Backlog {
    store::Resolution resolution;
    store::ActivityByClass activity{};
  };

  void send_pulse();
  void send_history();

  JobClasses& classes_;
  const SharedCore& core_;
  store::Store& store_;
  const store::Clock& clock_;
  telemetry::Logger& logger_;
  std::array<Backlog, 2> backlogs_{{{store::by_minute}, {store::by_ten_minutes}}};
  SteadyTime last_pulse_ = steady_now();
  SteadyTime history_due_ = steady_now();
  bool is_failing_ = false;
};

}  // namespace interlock::server

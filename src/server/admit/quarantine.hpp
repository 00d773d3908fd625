#pragma once

// What becomes of jobs that were there when a process died. job/crash_history.hpp has the counts.

#include "server/execute/conclusion.hpp"
#include "telemetry/log.hpp"

namespace interlock::server {

/// No value if the job may run. Its start is then on record, so that another death blames only jobs
/// that had started. A suspect waits, while others go on, until few enough others run here.
std::optional<Ending> admit_after_death(Attempt& attempt, const Conclusion& conclusion);

/// For a job that was admitted so for the sake of users' gates, and may now have to wait.
std::optional<Ending> retract_start(Attempt& attempt, const Conclusion& conclusion);

/// For a job that is at fault.
Ending bury_crashed(Attempt& attempt, const Conclusion& conclusion);

/// Counts a job that has ended a process, and pauses its class if several have lately.
void count_against_class(store::Store& store, const Context& job, telemetry::Logger& logger);

}  // namespace interlock::server

#pragma once

#include "server/execute/attempt.hpp"

namespace interlock::server {

/// Whether the job was cancelled before it took its worker slot, or has been since.
inline bool is_cancelled(const Attempt& attempt) {
  const store::Cancels* cancels = attempt.job_class().cancels.get();
  return attempt.slot.stop_reason == StopReason::cancelled ||
         (cancels != nullptr && cancels->contains(attempt.jid()));
}

Ending end_as_cancelled(const Attempt& attempt);

/// What becomes of a job that was cancelled after its transition had been decided.
TransitionPointer without_return(TransitionPointer decided, const job::Payload& payload);

/// Tells those of the jobs that have a worker slot to stop.
void stop_cancelled_jobs(SharedCore& core, const store::Cancels& cancels);

}  // namespace interlock::server

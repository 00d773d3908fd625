#include "server/admit/cancellation.hpp"

#include "server/execute/transitions.hpp"

namespace interlock::server {

Ending end_as_cancelled(const Attempt& attempt) {
  attempt.job_class().metrics.count(JobMetrics::Event::cancelled);
  return {gone(attempt.fields, true), "cancelled"};
}

TransitionPointer without_return(TransitionPointer decided, const job::Payload& payload) {
  if (!decided || decided->destination != Destination::nowhere) return gone(payload, true);
  // It has finished, and may owe a rerun. The cancel's mark goes with the cursor.
  decided->effects.emplace_back(store::DeleteCursor{std::string{payload.jid()}});
  return decided;
}

void stop_cancelled_jobs(SharedCore& core, const store::Cancels& cancels) {
  const std::vector<RunningJob> running = core.lock()->slots.running();
  for (const RunningJob& job : running) {
    const std::optional<job::Payload> payload = job::Payload::try_parse(job.payload);
    if (!payload || !cancels.contains(payload->jid())) continue;
    const SharedCore::Lock locked = core.lock();
    if (WorkerSlot* slot = locked->slots.find(job))
      locked->slots.request_stop(*slot, StopReason::cancelled);
  }
}

}  // namespace interlock::server

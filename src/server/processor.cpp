// A job's whole path through a server, from the local queue to its acknowledgement. Each step
// returns an Ending if the job goes no further.

#include "server/processor.hpp"

#include "server/admit/cancellation.hpp"
#include "server/execute/transitions.hpp"
#include "support/text.hpp"

namespace interlock::server {

Processor::Processor(std::size_t slot, const Parts& parts)
    : core_{parts.services.core},
      workers_{parts.admission.workers},
      conclusion_{parts.admission.conclusion},
      classes_{parts.classes},
      monitor_{parts.monitor},
      attempt_{core_.slot(slot), parts.services},
      admission_{parts.admission},
      reporter_{attempt_} {}

// Admit.
Attempt* Processor::next() {
  while (commit_and_take()) {
    const JobContext::Current current{attempt_};
    std::optional<Ending> ending = read();
    if (!ending) ending = admission_.check(attempt_);
    if (!ending) ending = begin_run();
    if (!ending) return &attempt_;
    end(std::move(*ending), {.until = steady_now()});
  }
  return nullptr;
}

std::optional<Ending> Processor::read() {
  try {
    attempt_.read_job(classes_);
    return std::nullopt;
  } catch (const InvalidJob& error) {
    const FetchedJob& job = attempt_.job();
    monitor_.note_unreadable(job.queue(), std::ssize(job.payload()), error.what());
    return Ending{unreadable(job.payload(), attempt_.now())};
  }
}

// Execute. Between `begin_run` and `finish`, the executor runs the job's own code.
std::optional<Ending> Processor::begin_run() {
  if (attempt_.is_stopping()) return conclusion_.stopped(attempt_);
  reporter_.started();
  attempt_.mark_running();
  try {
    std::optional<Outcome> outcome = attempt_.call_run_hooks(workers_);
    if (outcome) return conclusion_.after(attempt_, std::move(*outcome));
    if (is_cancelled(attempt_)) return end_as_cancelled(attempt_);
    return std::nullopt;
  } catch (const std::exception& error) {
    return conclusion_.after(attempt_, error, {});
  } catch (...) {
    return conclusion_.after(attempt_, Error{current_exception_text()}, {});
  }
}

void Processor::finish(Outcome outcome, const ResourceUsage& usage) {
  const JobContext::Current current{attempt_};
  end(conclusion_.after(attempt_, std::move(outcome)), usage);
}

void Processor::finish(const std::exception& error, const ResourceUsage& usage) {
  const JobContext::Current current{attempt_};
  end(conclusion_.after(attempt_, error, usage), usage);
}

// Commit.
void Processor::end(Ending ending, const ResourceUsage& usage) {
  const bool had_attachments = attempt_.release_attachments();
  const bool has_logged = reporter_.ended(ending, usage);
  if (!had_attachments && !has_logged && !ending.failure) just_ended_ = usage.until;
  uncommitted_ = std::move(ending.transition);
}

// One lock serves both. The fetcher sends the transition to Redis with its next round trip.
bool Processor::commit_and_take() {
  const SharedCore::Lock core = core_.lock(std::exchange(just_ended_, std::nullopt));
  WorkerSlot& slot = attempt_.slot;
  if (slot.job && slot.stop_reason == StopReason::cancelled)
    uncommitted_ = without_return(std::move(uncommitted_), attempt_.fields);
  if (slot.job) core->queue.commit(slot, std::move(uncommitted_));
  return core->queue.take(slot);
}

}  // namespace interlock::server

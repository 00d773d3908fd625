#include "server/admit/admission.hpp"

#include <fmt/format.h>

#include "server/admit/cancellation.hpp"
#include "server/admit/quarantine.hpp"
#include "server/execute/transitions.hpp"
#include "server/worker_registry.hpp"
#include "support/text.hpp"

namespace interlock::server {

using Event = JobMetrics::Event;

std::optional<Ending> Admission::check(Attempt& attempt) {
  if (auto ending = check_cancel(attempt)) return ending;
  if (auto ending = check_queue(attempt)) return ending;
  if (auto ending = check_crashes(attempt)) return ending;
  if (auto ending = check_switches(attempt)) return ending;
  if (auto ending = check_gates(attempt)) return ending;
  if (auto ending = check_worker(attempt)) return ending;
  if (auto ending = check_limit(attempt)) return ending;
  if (auto ending = check_deduplication(attempt)) return ending;
  if (auto ending = check_quarantine(attempt)) return ending;
  // A gate may have taken a while.
  return check_cancel(attempt);
}

std::optional<Ending> Admission::check_cancel(Attempt& attempt) {
  if (!is_cancelled(attempt)) return std::nullopt;
  return end_as_cancelled(attempt);
}

// An unknown class shows that a queue which no worker declares is meant for another program.
std::optional<Ending> Admission::check_queue(Attempt& attempt) const {
  const FetchedJob& job = attempt.job();
  if (attempt.job_class().worker != nullptr || job.list->parked_queue) return std::nullopt;
  if (!parts_.queues.leave_if_undeclared(job.queue())) return std::nullopt;
  return Ending{handed_back(job)};
}

std::optional<Ending> Admission::check_crashes(Attempt& attempt) const {
  if (!attempt.crash_history().is_at_fault()) return std::nullopt;
  return bury_crashed(attempt, parts_.conclusion);
}

std::optional<Ending> Admission::check_switches(Attempt& attempt) {
  const gates::Rules* rules = attempt.job_class().rules.get();
  if (rules == nullptr) return std::nullopt;
  gates::Rules::Decision decision = rules->decide(attempt.job().has_waited(), attempt.started());
  if (decision.verdict.kind == Verdict::Kind::run) return std::nullopt;
  // The switch may have been lifted while this server could not hear of it.
  if (decision.verdict.kind == Verdict::Kind::drop &&
      !parts_.policy.is_up_to_date(attempt.slot.started)) {
    decision.verdict = Verdict::defer(std::chrono::seconds{2});
  }
  return obey(attempt, decision);
}

std::optional<Ending> Admission::check_gates(Attempt& attempt) {
  if (registry_of(parts_.workers).gates.empty()) return std::nullopt;
  // A gate may be what ends the process.
  if (auto ending = check_quarantine(attempt)) return ending;
  for (const auto& [name, gate] : registry_of(parts_.workers).gates) {
    Verdict verdict;
    try {
      verdict = gate(attempt);
    } catch (...) {
      attempt.log(fmt::format("the gate {} failed: {}", name, current_exception_text()),
                  LogLevel::error);
    }
    if (verdict.kind != Verdict::Kind::run) return obey(attempt, {verdict, name});
  }
  return retract_start(attempt, parts_.conclusion);
}

Ending Admission::obey(Attempt& attempt, const gates::Rules::Decision& decision) {
  const auto& [verdict, by] = decision;
  const job::Payload& payload = attempt.fields;
  if (verdict.kind == Verdict::Kind::drop) {
    attempt.job_class().metrics.count(Event::dropped);
    return {
        gone(payload, may_have_cursor(payload)), "dropped", {}, "job_dropped_by", std::string{by}};
  }
  if (verdict.kind == Verdict::Kind::defer) {
    attempt.job_class().metrics.count(Event::deferred);
    const Time until = jitter_.after(verdict.delay, attempt.started());
    return {deferred(payload, attempt.queue(), by, until),
            "deferred",
            {},
            "job_deferred_by",
            std::string{by}};
  }
  return Conclusion::park(attempt, by);
}

// A job of an unknown class that went back to its queue would come here again, and again.
std::optional<Ending> Admission::check_worker(Attempt& attempt) const {
  if (attempt.job_class().worker != nullptr) return std::nullopt;
  const store::ParkedClass& names = attempt.job_class().names;
  if (parts_.peers.taker_of(names.queue, names.class_name) != Peers::Taker::server) {
    return parts_.conclusion.postpone(attempt, job::Postponement::Reason::unknown_class,
                                      attempt.unknown_class());
  }
  const FetchedJob& job = attempt.job();
  const auto forwarded =
      std::make_shared<const store::ParkedQueue>(store::ParkedQueue::forwarded(names));
  return Ending{.transition = job.list->parked_queue ? handed_back(job)
                                                     : move_to(Destination::back, forwarded, job),
                .status = "forwarded",
                .waits = LogLevel::info};
}

std::optional<Ending> Admission::check_limit(Attempt& attempt) {
  const JobClass& job_class = attempt.job_class();
  const Bucket* bucket = attempt.job().bucket;
  const bool is_limited = job_class.rules && job_class.rules->limit.restricts();
  if (!is_limited && bucket == nullptr) return std::nullopt;
  const ParkedQueuePointer parked_queue =
      is_limited ? job_class.limited_queue(attempt.fields) : nullptr;
  if (parked_queue && bucket != nullptr && *bucket->parked_queue == *parked_queue)
    return std::nullopt;
  const Limit limit = is_limited ? job_class.rules->limit : Limit{};
  if (attempt.services.core.lock()->queue.enter_limit(attempt.slot, parked_queue, limit))
    return std::nullopt;
  return Ending{};
}

// A job that is enqueued once this one has started must run too, so the key goes first.
std::optional<Ending> Admission::check_deduplication(Attempt& attempt) {
  if (attempt.job().key_freed) return std::nullopt;
  std::optional<job::DeduplicationKey> key = job::DeduplicationKey::of(attempt.fields);
  if (!key || key->strategy != Deduplication::Strategy::until_executing) return std::nullopt;
  attempt.services.core.lock()->queue.await_key(attempt.slot, std::move(*key));
  return Ending{};
}

std::optional<Ending> Admission::check_quarantine(Attempt& attempt) const {
  if (!attempt.crash_history().has_seen_death) return std::nullopt;
  return admit_after_death(attempt, parts_.conclusion);
}

void apply_new_limits(SharedCore& core, JobClasses& classes) {
  const std::vector<RunningJob> running = core.lock()->slots.running();
  std::shared_ptr<const JobClass> job_class;
  for (const RunningJob& job : running) {
    const std::optional<job::Payload> payload = job::Payload::try_parse(job.payload);
    if (!payload) continue;
    classes.find(*job.list, *payload, job_class);
    const gates::Rules* rules = job_class->rules.get();
    if (job_class->worker == nullptr || rules == nullptr || !rules->limit.concurrency) continue;
    const ParkedQueuePointer parked_queue = job_class->limited_queue(*payload);
    const SharedCore::Lock locked = core.lock();
    if (WorkerSlot* slot = locked->slots.find(job))
      locked->queue.count_under(*slot, parked_queue, rules->limit);
  }
}

}  // namespace interlock::server

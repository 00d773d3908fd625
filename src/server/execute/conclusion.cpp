#include "server/execute/conclusion.hpp"

#include <algorithm>

#include "server/admit/cancellation.hpp"
#include "server/execute/transitions.hpp"
#include "server/worker_registry.hpp"
#include "support/descriptors.hpp"
#include "support/random.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;
using Event = JobMetrics::Event;
using Reason = job::Postponement::Reason;

template <class Kind>
bool is_a(const std::exception& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

std::optional<Reason> outside_cause_of(const std::exception& error, const ResourceUsage& usage) {
  if (job::is_shortage(error)) return Reason::shortage;
  // Other services' clients throw OutcomeUnknown too.
  const bool lost_a_reply = usage.redis.lost_replies > 0 && is_a<OutcomeUnknown>(error);
  return lost_a_reply || is_a<RedisError>(error) ? std::optional{Reason::redis} : std::nullopt;
}

TransitionPointer finished(const Attempt& attempt) {
  // A key that was freed before the start needs no second thought.
  if (attempt.job().key_freed && !attempt.used_cursor()) return nullptr;
  TransitionPointer transition = gone(attempt.fields, attempt.used_cursor());
  if (transition) allow_rerun(*transition, attempt.fields, attempt.now());
  return transition;
}

Ending interrupted(const Attempt& attempt, std::string reason) {
  return {handed_back(attempt.job()), "interrupted", {}, "reason", std::move(reason)};
}

}  // namespace

Ending Conclusion::after(Attempt& attempt, Outcome outcome) const {
  using enum Outcome::Kind;
  if (attempt.was_cut_short(outcome)) return stopped(attempt);
  if (outcome.kind == returned || outcome.kind == done) return {finished(attempt), "done"};
  if (is_cancelled(attempt)) return end_as_cancelled(attempt);
  if (outcome.kind == kill) {
    const Killed error{outcome.reason};
    return bury(attempt, error, job::Failure{error});
  }
  if (outcome.kind == Outcome::Kind::park) return Conclusion::park(attempt, outcome.reason);
  if (outcome.kind == snooze) {
    const Time until = attempt.now() + from_seconds(to_seconds(outcome.delay));
    return {snoozed(attempt.fields, attempt.queue(), until), "snoozed"};
  }
  attempt.job_class().metrics.count(Event::discarded);
  return {finished(attempt), "discarded", {}, "reason", std::move(outcome.reason)};
}

Ending Conclusion::after(Attempt& attempt, const std::exception& error,
                         const ResourceUsage& usage) const {
  if (is_cancelled(attempt)) return end_as_cancelled(attempt);
  if (attempt.was_cut_short(error)) return stopped(attempt);
  if (is_a<Shortage>(error)) health_.report_for(30s, "start commands", error.what());
  if (const auto reason = outside_cause_of(error, usage)) return postpone(attempt, *reason, error);
  return fail(attempt, error, job::Failure{error}, Next::retry);
}

Ending Conclusion::stopped(Attempt& attempt) const {
  switch (attempt.slot.stop_reason) {
    case StopReason::none:
      return {yielded(attempt.fields, attempt.now()), "yielded"};
    case StopReason::timeout:
      return timed_out(attempt);
    case StopReason::cancelled:
      return end_as_cancelled(attempt);
    case StopReason::middleware:
      return interrupted(attempt, "middleware");
    case StopReason::shutdown:
      return interrupted(attempt, "shutdown");
    default:
      return interrupted(attempt, "lost_heartbeat");
  }
}

// The timeout bounds every run, but one that the log held up is not the job's failure.
Ending Conclusion::timed_out(Attempt& attempt) const {
  const Duration timeout = attempt.job_class().worker->options.timeout.value_or(Duration{});
  const TimedOut error{"the job ran past its timeout of " + format_duration(timeout)};
  if (attempt.job_log.blocked_for() > timeout / 10) return postpone(attempt, Reason::log, error);
  return fail(attempt, error, job::Failure{error}, Next::retry);
}

Ending Conclusion::park(const Attempt& attempt, std::string_view by) {
  const JobClass& job_class = attempt.job_class();
  job_class.metrics.count(Event::paused);
  // One that was parked before is ahead of all that still are.
  const ParkedQueuePointer& origin = attempt.job().list->parked_queue;
  const bool is_paused = job_class.rules && job_class.rules->paused_by;
  return {move_to(origin ? Destination::front : Destination::back,
                  origin && is_paused ? origin : job_class.paused_queue, attempt.job()),
          "paused",
          {},
          "pause_control.strategy",
          std::string{by}};
}

Ending Conclusion::postpone(Attempt& attempt, Reason reason, const std::exception& error) const {
  const Time now = attempt.now();
  const auto postponement = job::Postponement::next(attempt.fields, reason, now);
  const Duration waited = now - postponement.since;
  if (postponement.has_limit() && waited >= job::Postponement::longest) {
    return fail(attempt, error, job::Failure{error}, Next::retry_without_postponing);
  }
  // Ruby gets a job only if it has an idle thread when the job comes due, so it needs many chances.
  const auto& [queue, class_name, shard] = attempt.job_class().names;
  const bool is_for_ruby =
      reason == Reason::unknown_class && peers_.taker_of(queue, class_name) == Peers::Taker::ruby;
  const bool seeks_a_server = reason == Reason::unknown_class || reason == Reason::quarantine;
  const Duration longest_delay = is_for_ruby ? 2s : seeks_a_server ? 15s : 30s;
  const Duration delay = std::clamp<Duration>(waited, 2s, longest_delay);
  const Time until = now + from_seconds(to_seconds(delay) * (1 + random_fraction()) / 2);
  // A job that is only passed round says so once.
  return {postponed(attempt.fields, queue, postponement, until),
          "postponed",
          job::Failure{error},
          "reason",
          std::string{to_string(reason)},
          !seeks_a_server || waited == 0s ? LogLevel::warn : LogLevel::debug};
}

Ending Conclusion::fail(Attempt& attempt, const std::exception& error, job::Failure failure,
                        Next next) const {
  using Kind = job::RetryDecision::Kind;
  const JobClass& job_class = attempt.job_class();
  const Time now = attempt.now();
  if (failure.backtrace.empty()) failure.backtrace = attempt.backtrace();
  job::FailedRun run{attempt.fields,
                     attempt.queue(),
                     job_class.worker != nullptr ? &job_class.worker->options : nullptr,
                     error,
                     std::move(failure),
                     next < Next::dead,
                     next == Next::retry_without_postponing};
  job::RetryDecision decision = job::decide_retry(run, default_retries_, now);
  const Kind kind = decision.kind;
  const bool calls_hooks = next != Next::dead_without_hooks;
  if (calls_hooks) attempt.call_failure_hooks(registry_of(workers_).error_hooks, error);
  if (is_cancelled(attempt)) return end_as_cancelled(attempt);
  if (kind != Kind::retry) {
    job_class.metrics.count(kind == Kind::bury ? Event::dead : Event::discarded);
    if (calls_hooks) attempt.call_failure_hooks(registry_of(workers_).death_hooks, error);
  }
  const char* const outcome = kind == Kind::retry  ? "retry"
                              : kind == Kind::bury ? "dead"
                                                   : "discarded";
  return {after_failure(attempt.fields, std::move(decision), attempt.used_cursor(), now), "fail",
          std::move(run.failure), "job_outcome", outcome};
}

}  // namespace interlock::server

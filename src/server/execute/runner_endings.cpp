// How a run ends: its transition, its last log line and its metrics.

#include <algorithm>

#include <fmt/format.h>

#include "server/execute/runner.hpp"
#include "server/execute/transitions.hpp"
#include "server/worker_registry.hpp"
#include "support/descriptors.hpp"
#include "support/random.hpp"

namespace interlock::server {

using namespace std::chrono_literals;
using Event = JobMetrics::Event;
using Reason = job::Postponement::Reason;

Runner::Ending Runner::conclude(Outcome outcome, const JobClass& route, Execution& execution) {
  using enum Outcome::Kind;
  // A worker that swallowed the exception from its checkpoint has not finished either.
  if (outcome.kind == returned && (execution.may_have_stopped() || execution.yielded())) {
    return stopped(route, execution);
  }
  if (outcome.kind == returned || outcome.kind == done) return finish("done", execution);
  if (outcome.kind == kill) return fail(Killed{outcome.reason}, Next::dead, route, execution);
  if (seat_.stop_reason == StopReason::cancelled) return stopped(route, execution);
  if (outcome.kind == park) return obey({Verdict::park(), outcome.reason}, route);
  if (outcome.kind == snooze) {
    const Time until = now() + from_seconds(to_seconds(outcome.delay));
    return {snoozed(payload_, route.names.queue, until), "snoozed"};
  }
  route.metrics.count(Event::discarded);
  Ending ending = finish("discarded", execution);
  ending.detail_name = "reason";
  ending.detail = std::move(outcome.reason);
  return ending;
}

// Once a job has been told to stop, whatever it throws may be the result of that.
Runner::Ending Runner::after_exception(const std::exception& error, const JobClass& route,
                                       Execution& execution) {
  const bool interrupted = dynamic_cast<const Interrupted*>(&error) != nullptr;
  const bool told_to_stop =
      seat_.stop.stop_requested() || (interrupted && seat_.stop_reason != StopReason::none);
  if (told_to_stop || (interrupted && execution.yielded())) return stopped(route, execution);
  if (dynamic_cast<const Shortage*>(&error) != nullptr) {
    services_.health.report_for(30s, "start commands", error.what());
  }
  if (const auto reason = outside_cause_of(error))
    return postpone(*reason, error, route, execution);
  return fail(error, Next::retry, route, execution);
}

std::optional<Reason> Runner::outside_cause_of(const std::exception& error) const {
  if (job::is_shortage(error)) return Reason::shortage;
  // Other services' clients throw OutcomeUnknown too.
  const bool lost_a_reply =
      redis::Usage::of_this_thread().lost_replies > redis_before_.lost_replies;
  if (dynamic_cast<const RedisError*>(&error) != nullptr ||
      (lost_a_reply && dynamic_cast<const OutcomeUnknown*>(&error) != nullptr)) {
    return Reason::redis;
  }
  return std::nullopt;
}

Runner::Ending Runner::postpone(Reason reason, const std::exception& error, const JobClass& route,
                                Execution& execution) {
  const Time time = now();
  const auto postponement = job::Postponement::next(payload_, reason, time);
  const Duration waited = time - postponement.since;
  if (waited >= job::Postponement::longest) {
    return fail(error, Next::retry_without_postponing, route, execution);
  }
  // Ruby gets a job only if it has an idle thread when the job comes due, so it needs many chances.
  const bool is_for_ruby =
      reason == Reason::unknown_class &&
      services_.peers.taker_of(route.names.queue, route.names.class_name) == Peers::Taker::ruby;
  const Duration longest_delay = is_for_ruby ? 2s : reason == Reason::unknown_class ? 15s : 30s;
  const Duration delay = std::clamp<Duration>(waited, 2s, longest_delay);
  const Time until = time + from_seconds(to_seconds(delay) * (1 + random_fraction()) / 2);
  // A job that is only passed round says so once.
  const bool is_news = reason != Reason::unknown_class || waited == 0s;
  return {postponed(payload_, route.names.queue, postponement, until),
          "postponed",
          job::Failure{error},
          "reason",
          std::string{to_string(reason)},
          is_news ? LogLevel::warn : LogLevel::debug};
}

Runner::Ending Runner::stopped(const JobClass& route, Execution& execution) {
  switch (seat_.stop_reason) {
    case StopReason::none:
      return {yielded(payload_, now()), "yielded"};
    case StopReason::timeout: {
      const Duration timeout = route.worker->options.timeout.value_or(Duration{});
      return fail(TimedOut{"the job ran past its timeout of " + format_duration(timeout)},
                  Next::retry, route, execution);
    }
    case StopReason::cancelled:
      route.metrics.count(Event::cancelled);
      return {gone(payload_, true), "cancelled"};
    case StopReason::middleware:
      return {hand_back(*seat_.job), "interrupted", {}, "reason", "middleware"};
    default:
      return {hand_back(*seat_.job),
              "interrupted",
              {},
              "reason",
              seat_.stop_reason == StopReason::shutdown ? "shutdown" : "lost_heartbeat"};
  }
}

Runner::Ending Runner::fail(const std::exception& error, Next next, const JobClass& route,
                            Execution& execution) {
  using enum job::RetryDecision::Kind;
  const Time time = now();
  job::FailedRun run{payload_,
                     route.names.queue,
                     route.worker != nullptr ? &route.worker->options : nullptr,
                     error,
                     job::Failure{error},
                     next != Next::dead,
                     next == Next::retry_without_postponing};
  job::RetryDecision decision = job::decide_retry(run, services_.options.max_retries, time);
  const auto kind = decision.kind;
  execution.call_hooks(registry_of(services_.workers).error_hooks, error);
  if (kind != retry) {
    route.metrics.count(kind == bury ? Event::dead : Event::discarded);
    execution.call_hooks(registry_of(services_.workers).death_hooks, error);
  }
  const char* const next_stop = kind == retry ? "retry" : kind == bury ? "dead" : "discarded";
  return {after_failure(payload_, std::move(decision), execution.used_cursor(), time), "fail",
          std::move(run.failure), "job_outcome", next_stop};
}

Runner::Ending Runner::finish(std::string_view status, const Execution& execution) const {
  // A key that was freed before the start needs no second thought.
  if (seat_.job->key_freed && !execution.used_cursor()) return {nullptr, status};
  TransitionPointer transition = gone(payload_, execution.used_cursor());
  if (transition) allow_rerun(*transition, payload_, now());
  return {std::move(transition), status};
}

/// For a job that is not run, so that only its payload can tell.
bool Runner::may_have_cursor() const {
  return payload_.json("resumed_count") || payload_.json("retry_count") ||
         payload_.json("interrupted_count");
}

TransitionPointer Runner::bury_unreadable(const InvalidJob& error) {
  const FetchedJob& task = *seat_.job;
  services_.note_unreadable(task.queue(), std::ssize(task.payload()), error.what());
  return unreadable(task.payload(), now());
}

void Runner::report(const Ending& ending, const JobClass& route) {
  const SteadyTime end = steady_now();
  const Duration duration = end - seat_.started;
  const Duration cpu = cpu_.lap(end);
  const bool failed = ending.failure.has_value();
  route.metrics.ended(failed, duration, cpu);
  processed_.add(1);
  if (failed) failed_.add(1);

  const LogLevel level = failed ? LogLevel::warn : LogLevel::info;
  if (!log_.enabled(level)) {
    ended_ = end;
    return;
  }
  telemetry::Fields& fields = log_.line();
  if (log_.is_detailed()) add_timing(fields, duration, cpu, wall_time(end));
  ending.describe(fields);
  const int deferrals =
      payload_.count("deferred_count").value_or(0) + (ending.status == "deferred" ? 1 : 0);
  if (deferrals > 0) fields.integer("deferred_count", deferrals);
  log_.write_ending(level, ending.status, duration, wall_time(end));
}

void Runner::report_wait(const Ending& ending, const JobClass& route) {
  route.metrics.count(Event::postponed);
  if (!log_.enabled(*ending.waits)) return;
  ending.describe(log_.line());
  log_.write_ending(*ending.waits, ending.status, steady_now() - seat_.started, wall_now());
}

void Runner::Ending::describe(telemetry::Fields& fields) const {
  if (failure)
    fields.text("exception.class", failure->type).text("exception.message", failure->message);
  if (!detail_name.empty()) fields.text(detail_name, detail);
}

void Runner::add_timing(telemetry::Fields& fields, Duration duration, Duration cpu,
                        Time end) const {
  const redis::Usage& redis = redis::Usage::of_this_thread();
  if (latency_) fields.seconds("scheduling_latency_s", *latency_);
  fields.seconds("duration_s", duration)
      .seconds("cpu_s", cpu)
      .time("completed_at", end)
      .integer("redis_calls", redis.calls - redis_before_.calls)
      .seconds("redis_duration_s", redis.duration - redis_before_.duration)
      .text("worker_id", worker_id_);
}

}  // namespace interlock::server

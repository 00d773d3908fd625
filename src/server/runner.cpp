// A job's way to its worker. runner_endings.cpp has the ways out.

#include "server/runner.hpp"

#include <fmt/format.h>

#include "server/fates.hpp"
#include "store/cursors.hpp"

namespace interlock::server {

using Event = JobMetrics::Event;

Runner::Runner(Services& services, std::size_t seat)
    : services_{services},
      seat_{services.floor.seat(seat)},
      worker_id_{fmt::format("interlock_{}", seat)},
      routes_{services},
      log_{services.logger, services.options.max_retries},
      thread_{[this] { work(); }} {}

void Runner::work() {
  name_this_thread("job");
  FatePointer fate;
  // Reading the clock is a tenth of a quick job, so one job's end is the next one's start.
  while (services_.floor.next(seat_, std::move(fate), ended_ ? *ended_ : steady_now())) {
    ended_.reset();
    fate = handle();
  }
}

FatePointer Runner::handle() {
  const Task& task = *seat_.task;
  cpu_.lap(seat_.started);
  wall_start_ = task.batch->arrived_by_wall + (seat_.started - task.batch->arrived);
  redis_before_ = redis::Usage::of_this_thread();
  try {
    payload_.read(task.payload());
  } catch (const InvalidJob& error) {
    return bury_unreadable(error);
  }

  const int crashes = payload_.count("interrupted_count").value_or(0);
  awaits_trial_ = crashes == crashes_for_suspicion && !task.on_trial;
  const std::optional<Time> enqueued_at = payload_.time("enqueued_at");
  latency_.reset();
  if (enqueued_at) latency_ = std::max(wall_start_ - *enqueued_at, Duration::zero());

  Route& route = routes_.find(task.queue(), payload_.class_name());
  if (const int shard = task.source().keys.shard(); shard != route.names.shard) {
    route.names.shard = shard;
    route.paused_lot = route.unkeyed_lot = nullptr;
  }
  Execution execution{payload_, route.names.queue, route.worker, seat_.stop, *this, log_};
  std::optional<Ending> ending;
  if (crashes >= crashes_for_conviction) {
    const Crashed error{fmt::format("the process died {} times while running this job", crashes)};
    ending = fail(error, false, route, execution);
  } else {
    ending = ask_gates(route, execution);
  }
  if (!ending) {
    if (!is_cleared(route)) return nullptr;
    if (crashes > 0) route.metrics.count(Event::interrupted);
    ending = run(route, execution);
  }
  report(*ending, route);
  return std::move(ending->fate);
}

std::optional<Runner::Ending> Runner::ask_gates(Route& route, Execution& execution) {
  if (route.rules) {
    const gates::Rules::Decision decision = route.rules->decide(seat_.task->was_held());
    if (decision.verdict.kind != Verdict::Kind::run) return obey(decision, route);
  }
  // Users' gates may be what crashes, so they are part of the trial.
  if (awaits_trial_) return std::nullopt;
  for (const auto& [name, gate] : services_.workers.gates()) {
    Verdict verdict;
    try {
      verdict = gate(execution);
    } catch (...) {
      execution.log(fmt::format("the gate {} failed: {}", name, current_exception_text()),
                    LogLevel::error);
    }
    if (verdict.kind != Verdict::Kind::run) return obey({verdict, name}, route);
  }
  return std::nullopt;
}

Runner::Ending Runner::obey(const gates::Rules::Decision& decision, Route& route) {
  const auto& [verdict, by] = decision;
  if (verdict.kind == Verdict::Kind::drop) {
    route.metrics.count(Event::dropped);
    return {gone(payload_, may_have_cursor()), "dropped", {}, "job_dropped_by", std::string{by}};
  }
  if (verdict.kind == Verdict::Kind::defer) {
    route.metrics.count(Event::deferred);
    const Time until = jitter_.after(verdict.delay, wall_start_);
    return {deferred(payload_, route.names.queue, by, until),
            "deferred",
            {},
            "job_deferred_by",
            std::string{by}};
  }
  route.metrics.count(Event::paused);
  if (!route.paused_lot) {
    route.paused_lot = std::make_shared<const store::Lot>(store::Lot::paused(route.names));
  }
  // One that came out of a lot is ahead of all that are still there.
  const Task& task = *seat_.task;
  FatePointer fate =
      task.batch->lot ? hand_back(task) : to_list(task, store::Fate::Place::back, route.paused_lot);
  if (!route.rules || !route.rules->paused_by) fate->lot = route.paused_lot;
  return {std::move(fate), "paused", {}, "pause_control.strategy", std::string{by}};
}

// When this returns false the floor has taken the task, and its payload may be gone.
bool Runner::is_cleared(Route& route) {
  const Task& task = *seat_.task;
  const bool limited = route.rules && route.rules->limit.restricts();
  if (limited || task.lane != nullptr) {
    const std::shared_ptr<const store::Lot> lot = limited ? limited_lot(route) : nullptr;
    const bool has_slot = lot && task.lane != nullptr && *task.lane->lot == *lot;
    if (!has_slot &&
        !services_.floor.enter_lane(seat_, lot, limited ? route.rules->limit : Limit{})) {
      return false;
    }
  }
  // A suspect keeps its slot while it waits, or it would be parked again as its trial began.
  if (awaits_trial_) {
    services_.floor.hold_for_trial(seat_, payload_.json(alone_to_the_end_field).has_value());
    return false;
  }
  // A job that is enqueued once this one has started must run too, so the key goes first.
  if (task.key_freed) return true;
  std::optional<job::DeduplicationKey> key = job::DeduplicationKey::of(payload_);
  if (!key || key->strategy != Deduplication::Strategy::until_executing) return true;
  services_.floor.hold_until_freed(seat_, std::move(*key));
  return false;
}

std::shared_ptr<const store::Lot> Runner::limited_lot(Route& route) {
  const std::optional<std::size_t> position = route.rules->limit.key_argument;
  if (position && *position < payload_.arguments().size()) {
    return std::make_shared<const store::Lot>(
        store::Lot::limited(route.names, payload_.arguments()[*position]));
  }
  if (!route.unkeyed_lot) {
    route.unkeyed_lot = std::make_shared<const store::Lot>(store::Lot::limited(route.names, ""));
  }
  return route.unkeyed_lot;
}

Runner::Ending Runner::run(Route& route, Execution& execution) {
  if (latency_) route.metrics.waited(*latency_);
  if (payload_.json("retry_count")) route.metrics.count(Event::retried);
  if (log_.enabled(LogLevel::info)) {
    telemetry::Fields& fields = log_.line();
    if (latency_ && log_.is_detailed()) fields.seconds("scheduling_latency_s", *latency_);
    log_.write_status(LogLevel::info, "start", std::nullopt, wall_start_);
    // If it crashes the process, this line is the evidence.
    if (seat_.task->on_trial) services_.logger.flush();
  }
  if (route.worker != nullptr && route.worker->options.timeout) {
    services_.floor.set_timeout(seat_, *route.worker->options.timeout);
  }

  Outcome outcome;
  try {
    outcome = execution.perform(services_.workers.server_middleware());
  } catch (const std::exception& error) {
    return after_exception(error, route, execution);
  } catch (...) {
    return after_exception(Error{current_exception_text()}, route, execution);
  }
  return conclude(std::move(outcome), route, execution);
}

std::optional<std::string> Runner::load_cursor(std::string_view jid) {
  return store::load_cursor(services_.store.partition(seat_.task->source().keys), jid);
}

void Runner::save_cursor(std::string_view jid, std::string_view json) {
  // Its rerun elsewhere may be further on by now.
  const Task& task = *seat_.task;
  if (services_.floor.still_owns(seat_) &&
      store::save_cursor(services_.store.partition(task.source().keys), services_.identity,
                         task.batch->jobs.number, jid, json)) {
    return;
  }
  services_.floor.stop(seat_, StopReason::lost_heartbeat);
  throw Interrupted{"the heartbeat was lost"};
}

bool Runner::should_yield(Duration budget) const {
  return services_.floor.is_quiet() || steady_now() - seat_.started >= budget;
}

}  // namespace interlock::server

// A job's way to its worker. runner_endings.cpp has the ways out.

#include "server/execute/runner.hpp"

#include <fmt/format.h>

#include "server/execute/transitions.hpp"
#include "server/worker_registry.hpp"
#include "store/inflight/cursors.hpp"
#include "support/text.hpp"

namespace interlock::server {

using namespace std::chrono_literals;
using Event = JobMetrics::Event;

constexpr Duration wait_for_policy = 2s;

Runner::Runner(Services& services, std::size_t seat)
    : services_{services},
      seat_{services.floor.slot(seat)},
      worker_id_{fmt::format("interlock_{}", seat)},
      log_{services.logger, services.options.max_retries},
      thread_{[this] { work(); }} {}

void Runner::work() {
  name_this_thread("job");
  TransitionPointer transition;
  // Reading the clock is a tenth of a quick job, so one job's end is the next one's start.
  while (services_.floor.next(seat_, std::move(transition), ended_ ? *ended_ : steady_now())) {
    ended_.reset();
    transition = handle();
  }
}

TransitionPointer Runner::handle() {
  const FetchedJob& task = *seat_.job;
  cpu_.lap(seat_.started);
  wall_start_ = task.list->arrived_by_wall + (seat_.started - task.list->arrived);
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
  if (enqueued_at)
    latency_ = std::max(services_.clock.at(seat_.started) - *enqueued_at, Duration::zero());

  services_.routes.find({task.queue(), payload_.class_name(), task.partition().keys.shard()},
                        route_);
  const JobClass& route = *route_;
  if (route.worker == nullptr && !task.list->parked_queue &&
      services_.queues.leave_if_undeclared(task.queue())) {
    return hand_back(task);
  }
  Execution execution{payload_, route.names.queue, route.worker, seat_.stop, *this, log_};
  std::optional<Ending> ending;
  if (crashes >= crashes_for_conviction) {
    const Crashed error{fmt::format("the process died {} times while running this job", crashes)};
    ending = fail(error, Next::dead, route, execution);
  } else {
    ending = ask_gates(route, execution);
  }
  if (!ending && route.worker == nullptr) ending = pass_on(route, execution);
  if (!ending) {
    if (!is_cleared(route)) return nullptr;
    if (crashes > 0) route.metrics.count(Event::interrupted);
    ending = run(route, execution);
  }
  ending->waits ? report_wait(*ending, route) : report(*ending, route);
  return std::move(ending->transition);
}

std::optional<Runner::Ending> Runner::ask_gates(const JobClass& route, Execution& execution) {
  if (route.rules) {
    gates::Rules::Decision decision =
        route.rules->decide(seat_.job->was_held(), services_.clock.at(seat_.started));
    // The switch may have been lifted while this server could not hear of it.
    if (decision.verdict.kind == Verdict::Kind::drop &&
        !services_.policy.is_up_to_date(seat_.started)) {
      decision.verdict = Verdict::defer(wait_for_policy);
    }
    if (decision.verdict.kind != Verdict::Kind::run) return obey(decision, route);
  }
  // Users' gates may be what crashes, so they are part of the trial.
  if (awaits_trial_) return std::nullopt;
  for (const auto& [name, gate] : registry_of(services_.workers).gates) {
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

Runner::Ending Runner::obey(const gates::Rules::Decision& decision, const JobClass& route) {
  const auto& [verdict, by] = decision;
  if (verdict.kind == Verdict::Kind::drop) {
    route.metrics.count(Event::dropped);
    return {gone(payload_, may_have_cursor()), "dropped", {}, "job_dropped_by", std::string{by}};
  }
  if (verdict.kind == Verdict::Kind::defer) {
    route.metrics.count(Event::deferred);
    const Time until = jitter_.after(verdict.delay, services_.clock.at(seat_.started));
    return {deferred(payload_, route.names.queue, by, until),
            "deferred",
            {},
            "job_deferred_by",
            std::string{by}};
  }
  route.metrics.count(Event::paused);
  // One that came out of a parked queue is ahead of all that are still there.
  const FetchedJob& task = *seat_.job;
  TransitionPointer transition =
      task.list->parked_queue
          ? hand_back(task)
          : to_list(task, store::Transition::Destination::back, route.paused_parked_queue);
  if (!route.rules || !route.rules->paused_by) transition->parked_queue = route.paused_parked_queue;
  return {std::move(transition), "paused", {}, "pause_control.strategy", std::string{by}};
}

// When this returns false the local queue has taken the task, and its payload may be gone.
bool Runner::is_cleared(const JobClass& route) {
  const FetchedJob& task = *seat_.job;
  const bool limited = route.rules && route.rules->limit.restricts();
  if (limited || task.bucket != nullptr) {
    const std::shared_ptr<const store::ParkedQueue> parked_queue =
        limited ? route.limited_parked_queue(payload_) : nullptr;
    const bool has_slot =
        parked_queue && task.bucket != nullptr && *task.bucket->parked_queue == *parked_queue;
    if (!has_slot && !services_.floor.enter_bucket(seat_, parked_queue,
                                                   limited ? route.rules->limit : Limit{})) {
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

// A job that went back to its queue would come here again, and again.
Runner::Ending Runner::pass_on(const JobClass& route, Execution& execution) {
  const FetchedJob& task = *seat_.job;
  const auto& [queue, class_name, shard] = route.names;
  if (services_.peers.taker_of(queue, class_name) != Peers::Taker::server) {
    const UnknownClass error{"this process has no worker named " + in_quotes(class_name)};
    return postpone(job::Postponement::Reason::unknown_class, error, route, execution);
  }
  const auto parked_queue =
      std::make_shared<const store::ParkedQueue>(store::ParkedQueue::forwarded(route.names));
  return {.transition = task.list->parked_queue
                            ? hand_back(task)
                            : to_list(task, store::Transition::Destination::back, parked_queue),
          .status = "forwarded",
          .waits = LogLevel::info};
}

Runner::Ending Runner::run(const JobClass& route, Execution& execution) {
  if (latency_) route.metrics.waited(*latency_);
  if (payload_.json("retry_count")) route.metrics.count(Event::retried);
  if (log_.enabled(LogLevel::info)) {
    telemetry::Fields& fields = log_.line();
    if (latency_ && log_.is_detailed()) fields.seconds("scheduling_latency_s", *latency_);
    log_.write_status(LogLevel::info, "start", std::nullopt, wall_start_);
    // If it crashes the process, this line is the evidence.
    if (seat_.job->on_trial) services_.logger.flush();
  }
  if (route.worker->options.timeout) {
    services_.floor.set_timeout(seat_, *route.worker->options.timeout);
  }

  Outcome outcome;
  try {
    outcome = execution.perform(registry_of(services_.workers).server_middleware);
  } catch (const std::exception& error) {
    return after_exception(error, route, execution);
  } catch (...) {
    return after_exception(Error{current_exception_text()}, route, execution);
  }
  return conclude(std::move(outcome), route, execution);
}

/// Repeats a call for as long as the server can go without Redis and still keep its jobs.
template <class Call>
auto Runner::outlast_outage(const Call& call) {
  const SteadyTime give_up = steady_now() + services_.options.heartbeat_timeout;
  for (;;) {
    try {
      return call(services_.store.partition(seat_.job->partition().keys));
    } catch (const Error&) {
      if (steady_now() >= give_up || !sleep_unless_stopped(seat_.stop.get_token(), 100ms)) throw;
    }
  }
}

std::optional<std::string> Runner::load_cursor(std::string_view jid) {
  return outlast_outage(
      [&](const store::Partition& partition) { return store::load_cursor(partition, jid); });
}

void Runner::save_cursor(std::string_view jid, std::string_view json) {
  const bool saved = outlast_outage([&](const store::Partition& partition) {
    // Its rerun elsewhere may be further on by now.
    return services_.floor.still_owns(seat_) &&
           store::save_cursor(partition, services_.identity, seat_.job->list->jobs.number, jid,
                              json);
  });
  if (saved) return;
  services_.floor.stop(seat_, StopReason::lost_heartbeat);
  throw Interrupted{"the heartbeat was lost"};
}

bool Runner::should_yield(Duration budget) const {
  return services_.floor.is_quiet() || steady_now() - seat_.started >= budget;
}

}  // namespace interlock::server

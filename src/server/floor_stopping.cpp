// The floor as the heartbeat and the supervisor use it: everything that stops jobs.

#include <algorithm>

#include "server/floor.hpp"

namespace interlock::server {

bool Floor::renew(std::span<const Renewal> renewals, SteadyTime alive_until) {
  const Guard guard{*this};
  const SteadyTime now = steady_now();
  for (const auto& [source, was_alive] : renewals) {
    if (!was_alive && source->alive_until) source->alive_until = now;
  }
  lose_overdue(now);
  if (alive_until <= now) return false;

  bool any_was_lost = false;
  for (const auto& [source, was_alive] : renewals) {
    source->alive_until = alive_until;
    if (!source->is_alive.exchange(true)) {
      tell_dispatcher();
      tell_supervisor();
    }
    if (std::exchange(source->was_lost, false)) any_was_lost = true;
  }
  lose_overdue(now);
  return any_was_lost;
}

// Other servers may by now be running any job that this one holds in such a partition. If that is
// the home partition, they may also be using its slots.
void Floor::lose_overdue(SteadyTime now) {
  bool any = false;
  bool slots_lost = false;
  first_deadline_ = SteadyTime::max();
  for (Source& source : sources_) {
    if (!source.alive_until) continue;
    if (now < *source.alive_until) {
      first_deadline_ = std::min(first_deadline_, *source.alive_until);
      continue;
    }
    source.alive_until.reset();
    source.is_alive = false;
    any = source.was_lost = true;
    slots_lost = slots_lost || source.is_home();
  }
  if (!any) return;

  ++life_;
  for (Seat& seat : seats_) {
    if (!seat.task) continue;
    const bool has_slot = seat.late_lane != nullptr ||
                          (seat.task->lane != nullptr && seat.task->lane->limit.concurrency);
    if (!seat.task->source().is_alive) seat.disowned = true;
    if (seat.disowned || (slots_lost && has_slot)) request_stop(seat, StopReason::lost_heartbeat);
  }
  for (Source& source : sources_) {
    lanes_.withdraw(std::exchange(source.grants, {}));
    lanes_.withdraw(std::exchange(source.lots, {}));
  }
  evacuate(slots_lost, steady_now());
  tell_dispatcher();
}

void Floor::quiet() {
  const Guard guard{*this};
  quiet_ = true;
  evacuate(false, steady_now());
  tell_dispatcher();
}

void Floor::evacuate(bool slots_lost, SteadyTime now) {
  // The lanes come first, or each slot that is given up would clear another job.
  hand_back_all(lanes_.evacuate(slots_lost), now);
  hand_back_all(trials_.evacuate(), now);
  for (Source& source : sources_) {
    for (const auto& [task, key] : std::exchange(source.awaiting_keys, {})) {
      source.freeing_keys.push_back(task);
    }
    hand_back_all(std::exchange(source.freeing_keys, {}), now);
  }
  hand_back_runnable(now);
}

std::vector<Running> Floor::running() {
  const Guard guard{*this};
  std::vector<Running> jobs;
  for (std::size_t number = 0; const Seat& seat : seats_) {
    if (seat.task) jobs.push_back({JobView{*seat.task}, number, seat.started});
    ++number;
  }
  return jobs;
}

/// Null if that job has ended.
Seat* Floor::seat_of(const Running& job) {
  Seat& seat = seats_.at(job.seat);
  const bool is_there =
      seat.task && seat.task->batch == job.batch.get() && seat.task->index == job.index;
  return is_there ? &seat : nullptr;
}

void Floor::stop(const Running& job, StopReason reason) {
  const Guard guard{*this};
  if (Seat* seat = seat_of(job)) request_stop(*seat, reason);
}

void Floor::stop(Seat& seat, StopReason reason) {
  const Guard guard{*this};
  request_stop(seat, reason);
}

void Floor::stop_all(StopReason reason) {
  const Guard guard{*this};
  for (Seat& seat : seats_) request_stop(seat, reason);
}

// The first reason stands, except that a cancelled job must not come back.
void Floor::request_stop(Seat& seat, StopReason reason) {
  if (!seat.task || (seat.stop_reason != StopReason::none && reason != StopReason::cancelled))
    return;
  seat.stop_reason = reason;
  tell_supervisor();
}

void Floor::supervise(SteadyTime deadline) {
  std::vector<std::stop_source> due;
  {
    const Guard guard{*this};
    const SteadyTime now = steady_now();
    check_heartbeats(now);
    deadline = std::min(deadline, first_deadline_);
    for (Seat& seat : seats_) {
      if (seat.deadline && *seat.deadline <= now) {
        seat.deadline.reset();
        request_stop(seat, StopReason::timeout);
      }
      deadline = std::min(deadline, seat.deadline.value_or(SteadyTime::max()));
      if (seat.task && seat.stop_reason != StopReason::none && !seat.stop.stop_requested()) {
        due.push_back(seat.stop);
      }
    }
    supervisor_wakes_at_ = deadline;
  }
  // This runs the jobs' stop callbacks, so the lock must not be held.
  for (std::stop_source& source : due) source.request_stop();

  std::unique_lock lock{mutex_};
  supervisor_wakeup_.wait_until(lock, deadline, [this] { return supervisor_alerted_; });
  supervisor_alerted_ = false;
}

void Floor::alert_supervisor() {
  const Guard guard{*this};
  tell_supervisor();
}

void Floor::tell_supervisor() {
  if (!std::exchange(supervisor_alerted_, true)) supervisor_wakeup_.notify_one();
}

Floor::Status Floor::status() {
  const Guard guard{*this};
  const auto is_settled = [](const Source& source) {
    const bool is_awaited = source.exchanging && (source.reporting || !source.is_absent);
    return !is_awaited && source.ledger.next_report() == SteadyTime::max();
  };
  return {.is_running_jobs = take_census(steady_now()).busy > 0,
          .is_settled = std::ranges::all_of(sources_, is_settled)};
}

void Floor::close() {
  const Guard guard{*this};
  closed_ = true;
  for (Seat* seat : asleep_) seat->asleep = false;
  to_wake_ = std::exchange(asleep_, {});
}

}  // namespace interlock::server

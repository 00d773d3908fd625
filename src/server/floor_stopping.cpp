// The floor as the heartbeat and the supervisor use it: everything that stops jobs.

#include <algorithm>

#include "server/floor.hpp"

namespace interlock::server {

bool Floor::renew(SteadyTime alive_until, bool was_alive) {
  const Guard guard{*this};
  const SteadyTime now = steady_now();
  check_heartbeat(was_alive ? now : SteadyTime::max());
  if (alive_until <= now) return false;
  if (!std::exchange(alive_until_, alive_until)) {
    tell_dispatcher();
    tell_supervisor();
  }
  return std::exchange(lost_heartbeat_, false);
}

// Other servers may by now be running any job that this one holds.
void Floor::check_heartbeat(SteadyTime now) {
  if (!alive_until_ || now < *alive_until_) return;
  alive_until_.reset();
  lost_heartbeat_ = true;
  ++life_;
  for (Seat& seat : seats_) request_stop(seat, StopReason::lost_heartbeat);
  evacuate(true, steady_now());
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
  for (const auto& [task, key] : std::exchange(awaiting_keys_, {})) freeing_keys_.push_back(task);
  hand_back_all(std::exchange(freeing_keys_, {}), now);
  hand_back_runnable(now);
}

std::vector<Running> Floor::running() {
  const Guard guard{*this};
  std::vector<Running> jobs;
  for (std::size_t number = 0; const Seat& seat : seats_) {
    if (seat.task) {
      jobs.push_back(
          {number, seat.task->batch->shared_from_this(), seat.task->index, seat.started});
    }
    ++number;
  }
  return jobs;
}

void Floor::stop(const Running& job, StopReason reason) {
  const Guard guard{*this};
  Seat& seat = seats_.at(job.seat);
  if (seat.task && seat.task->batch == job.batch.get() && seat.task->index == job.index) {
    request_stop(seat, reason);
  }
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
    check_heartbeat(now);
    deadline = std::min(deadline, alive_until_.value_or(SteadyTime::max()));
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
  return {.is_running_jobs = take_census(steady_now()).busy > 0,
          .is_settled = !exchanging_ && ledger_.next_report() == SteadyTime::max()};
}

void Floor::close() {
  const Guard guard{*this};
  closed_ = true;
  for (Seat* seat : asleep_) seat->asleep = false;
  to_wake_ = std::exchange(asleep_, {});
}

}  // namespace interlock::server

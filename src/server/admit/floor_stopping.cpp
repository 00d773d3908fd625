// The local queue as the heartbeat and the supervisor use it: everything that stops jobs.

#include <algorithm>

#include "server/admit/local_queue.hpp"

namespace interlock::server {

bool LocalQueue::renew(std::span<const Renewal> renewals, SteadyTime alive_until) {
  const Guard guard{*this};
  const SteadyTime now = steady_now();
  for (const auto& [partition, was_alive] : renewals) {
    if (!was_alive && partition->alive_until) partition->alive_until = now;
  }
  lose_overdue(now);
  if (alive_until <= now) return false;

  bool any_was_lost = false;
  for (const auto& [partition, was_alive] : renewals) {
    partition->alive_until = alive_until;
    if (!partition->is_alive.exchange(true)) {
      tell_dispatcher();
      tell_supervisor();
    }
    if (std::exchange(partition->was_lost, false)) any_was_lost = true;
  }
  lose_overdue(now);
  return any_was_lost;
}

// Other servers may by now be running any job that this one holds in such a partition. If that is
// the home partition, they may also be using its slots.
void LocalQueue::lose_overdue(SteadyTime now) {
  bool any = false;
  bool slots_lost = false;
  first_deadline_ = SteadyTime::max();
  for (PartitionState& partition : partitions_) {
    if (!partition.alive_until) continue;
    if (now < *partition.alive_until) {
      first_deadline_ = std::min(first_deadline_, *partition.alive_until);
      continue;
    }
    partition.alive_until.reset();
    partition.is_alive = false;
    any = partition.was_lost = true;
    slots_lost = slots_lost || partition.is_home();
  }
  if (!any) return;

  ++epoch_;
  for (WorkerSlot& slot : slots_) {
    if (!slot.job) continue;
    const bool has_slot = slot.late_bucket != nullptr ||
                          (slot.job->bucket != nullptr && slot.job->bucket->limit.concurrency);
    if (!slot.job->partition().is_alive) slot.disowned = true;
    if (slot.disowned || (slots_lost && has_slot)) request_stop(slot, StopReason::lost_heartbeat);
  }
  for (PartitionState& partition : partitions_) {
    buckets_.withdraw(std::exchange(partition.grants, {}));
    buckets_.withdraw(std::exchange(partition.parked_queues, {}));
  }
  evacuate(slots_lost, steady_now());
  tell_dispatcher();
}

void LocalQueue::quiet() {
  const Guard guard{*this};
  quiet_ = true;
  evacuate(false, steady_now());
  tell_dispatcher();
}

void LocalQueue::evacuate(bool slots_lost, SteadyTime now) {
  // The buckets come first, or each slot that is given up would clear another job.
  hand_back_all(buckets_.evacuate(slots_lost), now);
  hand_back_all(trials_.evacuate(), now);
  for (PartitionState& partition : partitions_) {
    for (const auto& [job, key] : std::exchange(partition.awaiting_keys, {})) {
      partition.freeing_keys.push_back(job);
    }
    hand_back_all(std::exchange(partition.freeing_keys, {}), now);
  }
  hand_back_runnable(now);
}

std::vector<Running> LocalQueue::running() {
  const Guard guard{*this};
  std::vector<Running> jobs;
  for (std::size_t number = 0; const WorkerSlot& slot : slots_) {
    if (slot.job) jobs.push_back({JobView{*slot.job}, number, slot.started});
    ++number;
  }
  return jobs;
}

/// Null if that job has ended.
WorkerSlot* LocalQueue::slot_of(const Running& job) {
  WorkerSlot& slot = slots_.at(job.slot);
  const bool is_there =
      slot.job && slot.job->list == job.list.get() && slot.job->index == job.index;
  return is_there ? &slot : nullptr;
}

void LocalQueue::stop(const Running& job, StopReason reason) {
  const Guard guard{*this};
  if (WorkerSlot* slot = slot_of(job)) request_stop(*slot, reason);
}

void LocalQueue::stop(WorkerSlot& slot, StopReason reason) {
  const Guard guard{*this};
  request_stop(slot, reason);
}

void LocalQueue::stop_all(StopReason reason) {
  const Guard guard{*this};
  for (WorkerSlot& slot : slots_) request_stop(slot, reason);
}

// The first reason stands, except that a cancelled job must not come back.
void LocalQueue::request_stop(WorkerSlot& slot, StopReason reason) {
  if (!slot.job || (slot.stop_reason != StopReason::none && reason != StopReason::cancelled))
    return;
  slot.stop_reason = reason;
  tell_supervisor();
}

void LocalQueue::supervise(SteadyTime deadline) {
  std::vector<std::stop_source> due;
  {
    const Guard guard{*this};
    const SteadyTime now = steady_now();
    check_heartbeats(now);
    deadline = std::min(deadline, first_deadline_);
    for (WorkerSlot& slot : slots_) {
      if (slot.deadline && *slot.deadline <= now) {
        slot.deadline.reset();
        request_stop(slot, StopReason::timeout);
      }
      deadline = std::min(deadline, slot.deadline.value_or(SteadyTime::max()));
      if (slot.job && slot.stop_reason != StopReason::none && !slot.stop.stop_requested()) {
        due.push_back(slot.stop);
      }
    }
    supervisor_wakes_at_ = deadline;
  }
  // This runs the jobs' stop callbacks, so the lock must not be held.
  for (std::stop_source& partition : due) partition.request_stop();

  std::unique_lock lock{mutex_};
  supervisor_wakeup_.wait_until(lock, deadline, [this] { return supervisor_alerted_; });
  supervisor_alerted_ = false;
}

void LocalQueue::alert_supervisor() {
  const Guard guard{*this};
  tell_supervisor();
}

void LocalQueue::tell_supervisor() {
  if (!std::exchange(supervisor_alerted_, true)) supervisor_wakeup_.notify_one();
}

LocalQueue::Status LocalQueue::status() {
  const Guard guard{*this};
  const auto is_acked = [](const PartitionState& partition) {
    const bool is_awaited = partition.exchanging && (partition.reporting || !partition.is_absent);
    return !is_awaited && partition.acks.next_report() == SteadyTime::max();
  };
  return {.is_running_jobs = take_census(steady_now()).busy > 0,
          .is_acked = std::ranges::all_of(partitions_, is_acked)};
}

void LocalQueue::close() {
  const Guard guard{*this};
  closed_ = true;
  for (WorkerSlot* slot : asleep_) slot->asleep = false;
  to_wake_ = std::exchange(asleep_, {});
}

}  // namespace interlock::server

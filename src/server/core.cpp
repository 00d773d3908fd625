#include "server/core.hpp"

#include <algorithm>

namespace interlock::server {

bool Core::renew(std::span<const Renewal> renewals, SteadyTime alive_until) {
  for (const auto& [partition, was_alive] : renewals) {
    if (!was_alive && partition->alive_until) partition->alive_until = io.now;
  }
  expire_heartbeats();
  if (alive_until <= io.now) return false;

  bool any_was_lost = false;
  for (const auto& [partition, was_alive] : renewals) {
    partition->alive_until = alive_until;
    if (!partition->is_alive.exchange(true)) {
      io.wake_fetcher();
      io.wakeups.supervisor = true;
    }
    if (std::exchange(partition->was_lost, false)) any_was_lost = true;
  }
  expire_heartbeats();
  return any_was_lost;
}

// Other servers may by now be running any job that this one has from such a partition. If that is
// the home partition, they may also be using its slots under limits.
void Core::expire_heartbeats() {
  bool any = false;
  bool slots_lost = false;
  first_expiry_ = SteadyTime::max();
  for (PartitionState& partition : partitions) {
    if (!partition.alive_until) continue;
    if (io.now < *partition.alive_until) {
      first_expiry_ = std::min(first_expiry_, *partition.alive_until);
      continue;
    }
    partition.alive_until.reset();
    partition.is_alive = false;
    any = partition.was_lost = true;
    slots_lost = slots_lost || partition.is_home();
  }
  if (!any) return;

  for (WorkerSlot& slot : slots) {
    if (!slot.job) continue;
    const Bucket* bucket = slot.job->bucket;
    const bool is_counted =
        slot.late_bucket != nullptr || (bucket != nullptr && bucket->limit.concurrency);
    if (!slot.job->partition().is_alive) slot.disowned = true;
    if (slot.disowned || (slots_lost && is_counted))
      slots.request_stop(slot, StopReason::lost_heartbeat);
  }
  planner.begin_epoch();
  queue.give_up_all(slots_lost);
}

void SharedCore::Lock::unlock_and_wake() {
  const Wakeups wakeups = std::exchange(shared_.core_.io.wakeups, {});
  lock_.unlock();
  for (const std::size_t slot : wakeups.slots) shared_.listeners_.wake_slot(slot);
  if (wakeups.fetcher) shared_.fetcher_wakeup.notify();
  if (wakeups.supervisor) shared_.supervisor_wakeup.notify();
  for (const JobView& job : wakeups.newly_parked) shared_.listeners_.on_parked(job);
}

}  // namespace interlock::server

#include "server/fetch/partition_state.hpp"

#include <algorithm>

namespace interlock::server {

// One fetch cannot see the queues of another shard, so there even a busy server has to watch. None
// does while jobs from here may yet be handed back, or the next one would overtake them.
bool PartitionState::should_watch(bool has_room) const {
  return (has_room || keys.is_shard()) && !has_unstarted && !has_jobs && takes_jobs();
}

PartitionState::Queues PartitionState::queues_among(std::span<const QueueOption> served) const {
  constexpr std::size_t most_watchers = 64;
  Queues queues;
  std::ranges::copy_if(served, std::back_inserter(queues.all),
                       [this](const QueueOption& queue) { return keys.holds(queue.name); });
  if (index <= most_watchers) queues.watched = std::min(queues.all.size(), most_watchers);
  return queues;
}

PartitionState& PartitionStates::of(const store::Keyspace& keys) {
  PartitionState*& found = by_shard_[{keys.only_queue(), keys.shard()}];
  if (found == nullptr) {
    found = &all_.emplace_back(keys, all_.size(), heartbeat_timeout_);
    ++count_;
  }
  return *found;
}

PartitionState& PartitionStates::of(const store::ParkedQueue& parked_queue) {
  if (home().keys.is_whole()) return home();
  return *by_shard_.at({parked_queue.parked_class.queue, parked_queue.parked_class.shard});
}

std::vector<PartitionState*> PartitionStates::list() {
  std::vector<PartitionState*> states;
  states.reserve(all_.size());
  for (PartitionState& state : all_) states.push_back(&state);
  return states;
}

}  // namespace interlock::server

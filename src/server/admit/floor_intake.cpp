// The local queue as it takes what Redis has answered.

#include <algorithm>

#include "server/admit/local_queue.hpp"
#include "support/allocator.hpp"

namespace interlock::server {

PartitionState& LocalQueue::partition(const store::Keyspace& keys) {
  const Guard guard{*this};
  PartitionState*& found = by_shard_[{keys.only_queue(), keys.shard()}];
  if (found == nullptr) {
    found = &partitions_.emplace_back(keys, partitions_.size(), heartbeat_timeout_);
    ++partition_count_;
    tell_dispatcher();
  }
  return *found;
}

std::vector<PartitionState*> LocalQueue::partitions() {
  const Guard guard{*this};
  std::vector<PartitionState*> all;
  all.reserve(partitions_.size());
  for (PartitionState& partition : partitions_) all.push_back(&partition);
  return all;
}

PartitionState& LocalQueue::partition_of(const store::ParkedQueue& parked_queue) {
  if (partitions_.front().keys.is_whole()) return partitions_.front();
  return *by_shard_.at({parked_queue.parked_class.queue, parked_queue.parked_class.shard});
}

void LocalQueue::apply(Plan& plan, store::Exchange::Answer answer, Duration round_trip) {
  const Guard guard{*this};
  const SteadyTime now = steady_now();
  PartitionState& partition = *plan.partition;
  partition.exchanging = false;
  partition.asked = 0;
  check_heartbeats(now);
  prefetch_.round_trip_took(round_trip);
  AckBuffer& acks = partition.acks;
  answer.unacked ? acks.refused(std::move(plan.report), answer.is_full, now)
                 : acks.confirm(plan.report);
  partition.is_clogged = acks.is_clogged();
  partition.is_refused = acks.is_refused();

  if (&partition == trials_.partition()) {
    if (const std::optional<FetchedJob> suspect = trials_.reported(now))
      cleared_.push_front(*suspect);
  }
  for (FetchedJob& job : partition.freeing_keys) {
    job.key_freed = true;
    let_start(job);
  }
  partition.freeing_keys.clear();

  apply_grants(plan, answer.grants, now);
  apply_parked_queues(plan, answer.parked_queues, now);
  for (store::InFlightList& list : answer.lists) {
    receive(partition, std::move(list), welcomes(partition, plan.epoch), now);
  }
  wake_threads(take_census(now).slow);
}

void LocalQueue::apply_grants(Plan& plan, std::span<const store::Grant> grants, SteadyTime now) {
  if (grants.empty() || plan.epoch != epoch_) return buckets_.withdraw(plan.grants);
  for (std::size_t index = 0; store::ParkedQueueRequest & request : plan.grants) {
    const store::Grant& grant = request.grant.emplace(grants[index++]);
    PartitionState& partition = partition_of(*request.parked_queue);
    if (!partition.is_absent) {
      partition.parked_queues.push_back(std::move(request));
      continue;
    }
    // With its parked queue out of reach, this is all the answer that the bucket gets.
    const store::ParkedQueueAnswer answer{.slots = grant.slots,
                                          .starts = request.has_parked ? 0 : grant.starts,
                                          .still_parked = request.has_parked ? 1U : 0U};
    buckets_.apply(request, answer, {}, now);
  }
}

void LocalQueue::apply_parked_queues(Plan& plan, std::span<store::ParkedQueueAnswer> answers,
                                     SteadyTime now) {
  PartitionState& partition = *plan.partition;
  const std::vector<store::ParkedQueueRequest> awaited =
      std::exchange(partition.parked_queues_under_way, {});
  const bool is_current = !awaited.empty() && !answers.empty() && plan.epoch == epoch_;
  for (std::size_t index = 0; store::ParkedQueueAnswer & answer : answers) {
    const store::ParkedQueueRequest& request = plan.parked_queues[index++];
    std::vector<FetchedJob> taken;
    if (answer.taken) {
      weigh(*answer.taken);
      taken = partition.acks.open(partition, std::move(*answer.taken), request.parked_queue, now);
    }
    if (!is_current || !welcomes(partition, plan.epoch) ||
        buckets_.is_resting(request.parked_queue, now)) {
      hand_back_all(std::exchange(taken, {}), now);
    }
    if (is_current) buckets_.apply(request, answer, taken, now);
  }
  if (!is_current) buckets_.withdraw(awaited);
  collect_bucket_exits(now);
}

void LocalQueue::deliver(PartitionState& partition, store::InFlightList list, std::uint64_t epoch) {
  const Guard guard{*this};
  const SteadyTime now = steady_now();
  check_heartbeats(now);
  receive(partition, std::move(list), welcomes(partition, epoch), now);
  wake_threads(take_census(now).slow);
}

// What was granted before a lost heartbeat may have gone to another server since.
bool LocalQueue::welcomes(const PartitionState& partition, std::uint64_t epoch) const {
  return epoch == epoch_ && partition.alive_until && !is_quiet();
}

void LocalQueue::weigh(const store::InFlightList& list) {
  prefetch_.fetched(list.payloads.size(), list.bytes->size());
  const auto is_large = [](std::string_view payload) {
    return payload.size() >= large_block_bytes;
  };
  if (list.bytes->size() >= large_block_bytes && std::ranges::any_of(list.payloads, is_large)) {
    stop_keeping_large_blocks();
  }
}

void LocalQueue::receive(PartitionState& partition, store::InFlightList list, bool is_welcome,
                         SteadyTime now) {
  weigh(list);
  const std::vector<FetchedJob> jobs =
      partition.acks.open(partition, std::move(list), nullptr, now);
  if (is_welcome) {
    ready_.insert(ready_.end(), jobs.begin(), jobs.end());
    partition.unstarted += jobs.size();
  } else {
    hand_back_all(jobs, now);
  }
}

bool LocalQueue::holds(const PartitionState& partition, std::int64_t list) {
  const Guard guard{*this};
  return partition.acks.holds(list);
}

std::vector<std::shared_ptr<const store::ParkedQueue>> LocalQueue::parked_queues_with_slots() {
  const Guard guard{*this};
  return buckets_.with_slots();
}

void LocalQueue::disown(PartitionState& partition, store::InFlightList list) {
  const Guard guard{*this};
  receive(partition, std::move(list), false, steady_now());
}

void LocalQueue::notice(std::span<const store::ParkedQueue> parked_queues) {
  const Guard guard{*this};
  if (is_quiet()) return;
  buckets_.notice(parked_queues, steady_now());
  tell_dispatcher();
}

void LocalQueue::hand_back_all(std::span<const FetchedJob> jobs, SteadyTime now) {
  if (jobs.empty()) return;
  for (const FetchedJob& job : jobs) record(job, hand_back(job), std::nullopt, now);
  const PartitionState* hurried = nullptr;
  for (const FetchedJob& job : jobs) {
    if (std::exchange(hurried, &job.partition()) != &job.partition()) job.partition().acks.hurry();
  }
  tell_dispatcher();
}

void LocalQueue::hand_back_runnable(SteadyTime now) {
  std::vector<FetchedJob> jobs{cleared_.begin(), cleared_.end()};
  jobs.insert(jobs.end(), ready_.begin(), ready_.end());
  cleared_.clear();
  ready_.clear();
  for (PartitionState& partition : partitions_) partition.unstarted = 0;
  // A suspect that has been named is about to start, and the others are what it waited for.
  if (!jobs.empty() && jobs.front().on_trial && !is_quiet() && jobs.front().partition().is_alive &&
      (jobs.front().bucket == nullptr || partitions_.front().is_alive)) {
    cleared_.push_back(jobs.front());
    jobs.erase(jobs.begin());
  }
  hand_back_all(jobs, now);
}

}  // namespace interlock::server

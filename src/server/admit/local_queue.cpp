#include "server/admit/local_queue.hpp"

#include <algorithm>

namespace interlock::server {

bool LocalQueue::take(WorkerSlot& slot) {
  std::deque<FetchedJob>& line = resumed_.empty() ? fetched_ : resumed_;
  if (line.empty()) {
    if (io_.refill_level) io_.wake_fetcher();
    slots_.set_idle(slot);
    return false;
  }
  slots_.occupy(slot, line.front());
  line.pop_front();
  if (&line == &fetched_) --slot.job->partition().unstarted;
  if (io_.refill_level && waiting() <= *io_.refill_level) io_.wake_fetcher();
  return true;
}

void LocalQueue::commit(WorkerSlot& slot, TransitionPointer transition) {
  if (transition && transition->parked_queue && transition->destination == Destination::front) {
    recall(*transition->parked_queue);
  }
  end(vacate(slot), std::move(transition), io_.now - slot.started);
}

FetchedJob LocalQueue::vacate(WorkerSlot& slot) {
  prefetch_.job_took(io_.now - slot.started);
  uncount_late(slot);
  if (is_quiet()) io_.wakeups.supervisor = true;
  return WorkerSlots::vacate(slot);
}

void LocalQueue::end(const FetchedJob& job, TransitionPointer transition,
                     std::optional<Duration> ran_for) {
  if (job.partition().acks.add(job, std::move(transition), io_.now)) io_.wake_fetcher();
  if (job.bucket == nullptr) return;
  limiter_.leave(*job.bucket, ran_for);
  collect_from_limiter();
}

// A gate has sent a job back to the front of its parked queue. Those behind it go back with it, in
// the same step, or they would end up ahead of it.
void LocalQueue::recall(const store::ParkedQueue& parked_queue) {
  limiter_.rest(parked_queue, io_.now);
  std::vector<FetchedJob> behind;
  std::erase_if(resumed_, [&](const FetchedJob& job) {
    const bool is_behind = job.list->parked_queue && *job.list->parked_queue == parked_queue;
    if (is_behind) behind.push_back(job);
    return is_behind;
  });
  hand_back(behind);
}

bool LocalQueue::may_keep_job(const WorkerSlot& slot) const {
  return !is_quiet() && slot.stop_reason == StopReason::none;
}

bool LocalQueue::enter_limit(WorkerSlot& slot, const ParkedQueuePointer& parked_queue,
                             const Limit& limit) {
  FetchedJob& job = *slot.job;
  uncount_late(slot);
  // The limit's key has changed since the job was given its slot there.
  if (job.bucket != nullptr) limiter_.leave(*std::exchange(job.bucket, nullptr), std::nullopt);
  const bool may_keep = may_keep_job(slot);
  const bool runs = !parked_queue || (may_keep && limiter_.enter(job, parked_queue, limit));
  if (!runs) {
    const FetchedJob left = vacate(slot);
    if (!may_keep) hand_back({&left, 1});
  }
  collect_from_limiter();
  return runs;
}

void LocalQueue::await_key(WorkerSlot& slot, job::DeduplicationKey key) {
  const bool may_keep = may_keep_job(slot);
  const FetchedJob job = vacate(slot);
  if (!may_keep) return hand_back({&job, 1});
  job.partition().awaiting_keys.emplace_back(job, std::move(key));
  io_.wake_fetcher();
}

void LocalQueue::notice(std::span<const store::ParkedQueue> parked_queues) {
  if (is_quiet()) return;
  limiter_.notice(parked_queues, io_.now);
  io_.wake_fetcher();
}

void LocalQueue::count_under(WorkerSlot& slot, const ParkedQueuePointer& parked_queue,
                             const Limit& limit) {
  Bucket& bucket = limiter_.change_limit(parked_queue, limit);
  if (slot.job->bucket != &bucket && slot.late_bucket != &bucket) {
    uncount_late(slot);
    Limiter::add_running(bucket);
    slot.late_bucket = &bucket;
  }
  io_.wake_fetcher();
}

void LocalQueue::uncount_late(WorkerSlot& slot) {
  if (slot.late_bucket == nullptr) return;
  limiter_.leave(*std::exchange(slot.late_bucket, nullptr), std::nullopt);
  collect_from_limiter();
}

void LocalQueue::collect_from_limiter() {
  Limiter::Output& output = limiter_.output;
  resumed_.insert(resumed_.end(), output.runnable.begin(), output.runnable.end());
  output.runnable.clear();
  for (auto& [job, transition] : output.parked) {
    const ParkedQueuePointer& origin = job.list->parked_queue;
    if (!origin || !origin->is_limited()) io_.wakeups.newly_parked.emplace_back(job);
    end(job, std::move(transition), std::nullopt);
  }
  output.parked.clear();
  if (limiter_.has_news()) io_.wake_fetcher();
}

void LocalQueue::receive(std::span<const FetchedJob> jobs, bool welcome) {
  if (jobs.empty() || !welcome) return hand_back(jobs);
  fetched_.insert(fetched_.end(), jobs.begin(), jobs.end());
  jobs.front().partition().unstarted += jobs.size();
}

void LocalQueue::hand_back(std::span<const FetchedJob> jobs) {
  if (jobs.empty()) return;
  for (const FetchedJob& job : jobs) end(job, handed_back(job), std::nullopt);
  const PartitionState* hurried = nullptr;
  for (const FetchedJob& job : jobs) {
    if (std::exchange(hurried, &job.partition()) != &job.partition()) job.partition().acks.hurry();
  }
  io_.wake_fetcher();
}

void LocalQueue::hand_back_runnable() {
  std::vector<FetchedJob> jobs{resumed_.begin(), resumed_.end()};
  jobs.insert(jobs.end(), fetched_.begin(), fetched_.end());
  resumed_.clear();
  fetched_.clear();
  for (PartitionState& partition : partitions_) partition.unstarted = 0;
  hand_back(jobs);
}

void LocalQueue::give_up_stale(const WorkerSlots::Load& load, bool is_fetching) {
  const auto is_stale = [&](const std::deque<FetchedJob>& line) {
    return !line.empty() && io_.now - line.front().list->arrived >= prefetch_.longest_wait();
  };
  const bool can_start = runnable() <= slots_.size() - load.busy;
  // They wait for any that are on their way, to go back together and keep their order.
  if (!can_start && (is_stale(fetched_) || is_stale(resumed_)) && !is_fetching)
    hand_back_runnable();
  limiter_.park_stale(io_.now);
  collect_from_limiter();
}

void LocalQueue::give_up_all(bool slots_lost) {
  // The limiter comes first, or each slot that is given up would let another job in.
  hand_back(limiter_.give_up_all(slots_lost));
  for (PartitionState& partition : partitions_) {
    if (partition.under_way) hand_back(std::exchange(partition.under_way->freeing_keys, {}));
    for (const auto& [job, key] : std::exchange(partition.awaiting_keys, {})) hand_back({&job, 1});
  }
  hand_back_runnable();
  io_.wake_fetcher();
}

bool LocalQueue::quiet() {
  if (quiet_.exchange(true)) return false;
  give_up_all(false);
  return true;
}

void LocalQueue::wake_slots() {
  if (runnable() == 0) return;
  const std::size_t awake = slots_.size() - slots_.idle_count();
  const std::size_t about_to_take = awake - slots_.load(prefetch_.longest_wait()).slow;
  const std::size_t useful = prefetch_.useful_slots();
  slots_.wake(std::min(runnable(), useful - std::min(useful, about_to_take)));
}

SteadyTime LocalQueue::next_event() const {
  if (runnable() == 0) return SteadyTime::max();
  // The slots that are awake may turn out to have slow jobs.
  return io_.now +
         (slots_.idle_count() > 0 ? 2 * WorkerSlots::slow_job : prefetch_.longest_wait() / 4);
}

}  // namespace interlock::server

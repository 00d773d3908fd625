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
  const FetchedJob job = vacate(slot);
  if (!transition || !transition->parked_queue) {
    end(job, std::move(transition), io_.now - slot.started);
  } else {
    if (transition->destination == Destination::front) recall(*transition->parked_queue);
    in_order({job, slot.sequence, std::move(transition)});
  }
  if (reordered_.size() > 0) release_in_order();
}

void LocalQueue::in_order(ReorderBuffer::Entry entry) {
  if (!reordered_.must_wait(entry)) return join_line(std::move(entry));
  reordered_.add(std::move(entry));
  if (reordered_.size() == 1) io_.wake_fetcher();
}

void LocalQueue::release_in_order() {
  for (ReorderBuffer::Entry& entry : reordered_.release()) join_line(std::move(entry));
}

void LocalQueue::join_line(ReorderBuffer::Entry entry) {
  auto& [job, sequence, transition, limited_queue, limit, may_run] = entry;
  if (transition) return end(job, std::move(transition), std::nullopt);
  if (!may_run) {
    limiter_.park_now(job, limited_queue, limit);
  } else if (limiter_.enter(job, limited_queue, limit)) {
    resume(job);
    io_.wake_fetcher();
  }
  collect_from_limiter();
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

// A job is going back to the front of its parked queue. Those behind it go back first, or they
// would end up ahead of it.
void LocalQueue::recall(const store::ParkedQueue& parked_queue) {
  limiter_.rest(parked_queue, io_.now);
  collect_from_limiter();
  std::vector<FetchedJob> behind;
  std::erase_if(resumed_, [&](const FetchedJob& job) {
    if (job.waited_in(parked_queue)) behind.push_back(job);
    return job.waited_in(parked_queue);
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
  const bool may_run = may_keep_job(slot);
  bool runs = !parked_queue;
  if (parked_queue && may_run && reordered_.is_next(slot.sequence)) {
    runs = limiter_.enter(job, parked_queue, limit);
    if (!runs) vacate(slot);
  } else if (parked_queue) {
    in_order({vacate(slot), slot.sequence, nullptr, parked_queue, limit, may_run});
  }
  // The jobs behind it need not wait for the rest of its admission.
  if (runs) slot.stage = WorkerSlot::Stage::admitted;
  collect_from_limiter();
  if (reordered_.size() > 0) release_in_order();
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

// Jobs that were fetched before a hand-back reached Redis belong behind it.
void LocalQueue::receive(std::span<const FetchedJob> jobs, bool welcome) {
  if (jobs.empty() || !welcome || jobs.front().partition().acks.has_handed_back())
    return hand_back(jobs);
  fetched_.insert(fetched_.end(), jobs.begin(), jobs.end());
  jobs.front().partition().unstarted += jobs.size();
}

void LocalQueue::hand_back(std::span<const FetchedJob> jobs) {
  if (jobs.empty()) return;
  // Or each slot under a limit that is given up would let a later job in.
  for (const FetchedJob& job : jobs) {
    if (job.line()) limiter_.send_back(job.line());
  }
  collect_from_limiter();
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

void LocalQueue::give_up_stale(const WorkerSlots::Load& load) {
  release_in_order();
  const auto is_stale = [&](const std::deque<FetchedJob>& line) {
    return !line.empty() && io_.now - line.front().list->arrived >= prefetch_.longest_wait();
  };
  const bool can_start = runnable() <= slots_.size() - load.busy;
  if (!can_start && (is_stale(fetched_) || is_stale(resumed_))) hand_back_runnable();
  limiter_.park_stale(io_.now);
  collect_from_limiter();
}

void LocalQueue::give_up_all(bool slots_lost) {
  reordered_.forbid_runs();
  limiter_.park_all(slots_lost);
  collect_from_limiter();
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
  // Nothing tells of a job that passes admission.
  if (reordered_.size() > 0) {
    const WorkerSlot* awaited = slots_.first_in_admission();
    const Duration waited = awaited != nullptr ? io_.now - awaited->started : Duration{};
    return io_.now + std::clamp(waited / 4, WorkerSlots::slow_job, 8 * WorkerSlots::slow_job);
  }
  if (runnable() == 0) return SteadyTime::max();
  // The slots that are awake may turn out to have slow jobs.
  return io_.now +
         (slots_.idle_count() > 0 ? 2 * WorkerSlots::slow_job : prefetch_.longest_wait() / 4);
}

}  // namespace interlock::server

// The local queue as the job threads use it.

#include "server/admit/local_queue.hpp"

namespace interlock::server {

LocalQueue::LocalQueue(std::size_t threads, Duration heartbeat_timeout, const store::Clock& clock)
    : slots_(threads),
      heartbeat_timeout_{heartbeat_timeout},
      clock_{clock},
      buckets_{threads, prefetch_} {}

void LocalQueue::Guard::unlock_and_wake() {
  const std::vector<WorkerSlot*> slots = std::exchange(floor_.to_wake_, {});
  const bool dispatcher = std::exchange(floor_.to_wake_dispatcher_, false);
  const auto parked = std::exchange(floor_.newly_parked_, {});
  lock_.unlock();
  for (WorkerSlot* slot : slots) slot->wakeup.notify_one();
  if (dispatcher) floor_.news_.notify();
  for (const JobView& job : parked) floor_.on_parked(job);
}

bool LocalQueue::next(WorkerSlot& slot, TransitionPointer transition, SteadyTime now) {
  for (;; now = steady_now()) {
    {
      const Guard guard{*this};
      if (guard.had_to_wait()) now = steady_now();
      if (slot.job) {
        const Duration ran_for = now - slot.started;
        prefetch_.job_took(ran_for);
        record(unseat(slot), std::exchange(transition, nullptr), ran_for, now);
      }
      if (closed_) return false;
      const bool started = start_next(slot, now);
      if (refill_level_ && (!started || waiting() <= *refill_level_)) tell_dispatcher();
      if (started) return true;
      slot.asleep = true;
      asleep_.push_back(&slot);
    }
    std::unique_lock lock{mutex_};
    slot.wakeup.wait(lock, [&] { return !slot.asleep; });
  }
}

bool LocalQueue::start_next(WorkerSlot& slot, SteadyTime now) {
  check_heartbeats(now);
  std::deque<FetchedJob>& line = cleared_.empty() ? ready_ : cleared_;
  if (line.empty() || (trials_.isolating() && !line.front().on_trial)) return false;
  slot.job = line.front();
  slot.started = now;
  slot.disowned = false;
  line.pop_front();
  if (&line == &ready_) --slot.job->partition().unstarted;
  if (slot.stop_reason.load(std::memory_order_relaxed) != StopReason::none) {
    slot.stop = std::stop_source{};
    slot.stop_reason = StopReason::none;
  }
  return true;
}

FetchedJob LocalQueue::unseat(WorkerSlot& slot) {
  slot.deadline.reset();
  uncount_late(slot);
  if (is_quiet()) tell_supervisor();
  if (trials_.waiting() > 0) tell_dispatcher();
  return *std::exchange(slot.job, std::nullopt);
}

void LocalQueue::uncount_late(WorkerSlot& slot) {
  if (slot.late_bucket == nullptr) return;
  buckets_.leave(*std::exchange(slot.late_bucket, nullptr), std::nullopt);
  collect_bucket_exits(steady_now());
}

void LocalQueue::record(FetchedJob job, TransitionPointer transition,
                        std::optional<Duration> ran_for, SteadyTime now) {
  if (ran_for && transition && transition->parked_queue &&
      transition->destination == store::Transition::Destination::front) {
    recall(*transition->parked_queue, now);
  }
  if (job.on_trial) trials_.ended();
  if (job.partition().acks.record(job, std::move(transition), now) || job.on_trial)
    tell_dispatcher();
  if (job.bucket != nullptr) {
    buckets_.leave(*job.bucket, ran_for);
    collect_bucket_exits(now);
  }
}

// A gate has sent a job back to the front of its parked queue. Those behind it go back with it, in
// the same step, or they would end up ahead of it.
void LocalQueue::recall(const store::ParkedQueue& parked_queue, SteadyTime now) {
  buckets_.rest(parked_queue, now);
  std::vector<FetchedJob> behind;
  std::erase_if(cleared_, [&](const FetchedJob& job) {
    const bool is_behind =
        job.list->parked_queue && *job.list->parked_queue == parked_queue && !job.on_trial;
    if (is_behind) behind.push_back(job);
    return is_behind;
  });
  hand_back_all(behind, now);
}

void LocalQueue::let_start(const FetchedJob& job) {
  job.on_trial ? cleared_.push_front(job) : cleared_.push_back(job);
}

void LocalQueue::collect_bucket_exits(SteadyTime now) {
  LimiterExits& exits = buckets_.exits;
  for (const FetchedJob& job : exits.cleared) let_start(job);
  exits.cleared.clear();
  for (auto& [job, transition] : exits.parked) {
    if (!job.list->parked_queue || !job.list->parked_queue->is_limited())
      newly_parked_.emplace_back(job);
    record(job, std::move(transition), std::nullopt, now);
  }
  exits.parked.clear();
  if (buckets_.has_news()) tell_dispatcher();
}

bool LocalQueue::may_keep_job(const WorkerSlot& slot) const {
  return !is_quiet() && slot.stop_reason == StopReason::none;
}

void LocalQueue::hold_for_trial(WorkerSlot& slot, bool alone_to_the_end) {
  const Guard guard{*this};
  const SteadyTime now = steady_now();
  const bool is_welcome = may_keep_job(slot);
  const FetchedJob job = unseat(slot);
  is_welcome ? trials_.add(job, alone_to_the_end) : hand_back_all({&job, 1}, now);
  tell_dispatcher();
}

void LocalQueue::hold_until_freed(WorkerSlot& slot, job::DeduplicationKey key) {
  const Guard guard{*this};
  const SteadyTime now = steady_now();
  const bool is_welcome = may_keep_job(slot);
  prefetch_.job_took(now - slot.started);
  const FetchedJob job = unseat(slot);
  if (is_welcome) {
    job.partition().awaiting_keys.emplace_back(job, std::move(key));
  } else {
    hand_back_all({&job, 1}, now);
  }
  tell_dispatcher();
}

bool LocalQueue::enter_bucket(WorkerSlot& slot,
                              const std::shared_ptr<const store::ParkedQueue>& parked_queue,
                              const Limit& limit) {
  const Guard guard{*this};
  FetchedJob& job = *slot.job;
  uncount_late(slot);
  // The limit's key has changed since the job was given this slot.
  if (job.bucket != nullptr) buckets_.leave(*std::exchange(job.bucket, nullptr), std::nullopt);
  const bool is_welcome = may_keep_job(slot);
  const bool runs = !parked_queue || (is_welcome && buckets_.enter(job, parked_queue, limit));
  if (runs && buckets_.exits.cleared.empty() && !buckets_.has_news()) return true;

  const SteadyTime now = steady_now();
  if (!runs) {
    prefetch_.job_took(now - slot.started);
    const FetchedJob left = unseat(slot);
    if (!is_welcome) hand_back_all({&left, 1}, now);
  }
  collect_bucket_exits(now);
  return runs;
}

void LocalQueue::count_under(const Running& job,
                             const std::shared_ptr<const store::ParkedQueue>& parked_queue,
                             const Limit& limit) {
  const Guard guard{*this};
  WorkerSlot* slot = slot_of(job);
  if (slot == nullptr) return;
  Bucket& bucket = buckets_.change_limit(parked_queue, limit);
  if (slot->job->bucket != &bucket && slot->late_bucket != &bucket) {
    uncount_late(*slot);
    Limiter::add_running(bucket);
    slot->late_bucket = &bucket;
  }
  tell_dispatcher();
}

void LocalQueue::set_timeout(WorkerSlot& slot, Duration timeout) {
  const Guard guard{*this};
  slot.deadline = slot.started + timeout;
  if (*slot.deadline < supervisor_wakes_at_) tell_supervisor();
}

bool LocalQueue::still_owns(const WorkerSlot& slot) {
  const Guard guard{*this};
  check_heartbeats(steady_now());
  return !slot.disowned;
}

void LocalQueue::tell_dispatcher() {
  refill_level_.reset();
  if (std::exchange(dispatcher_asleep_, false)) to_wake_dispatcher_ = true;
}

}  // namespace interlock::server

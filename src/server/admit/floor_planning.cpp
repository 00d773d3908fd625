// The local queue as it decides what to ask of Redis.

#include <algorithm>
#include <set>

#include "gates/jitter.hpp"
#include "server/admit/local_queue.hpp"
#include "server/execute/transitions.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;
using store::ParkedQueueRequest;

/// A thread that has been on one job for this long is not about to take the next.
constexpr Duration slow_job = 250us;
constexpr Duration wait_for_next_trial = 5s;
/// A running job takes about twice its size. With this, ten threads stay within 64 MiB.
constexpr std::size_t bytes_per_thread = std::size_t{1200} << 10;
/// One huge job must not keep all others from running.
constexpr std::size_t most_bytes_counted_per_job = std::size_t{2} << 20;

std::size_t jobs_wanted_by(std::span<const ParkedQueueRequest> requests) {
  std::size_t jobs = 0;
  for (const ParkedQueueRequest& request : requests) jobs += request.to_take;
  return jobs;
}

std::vector<ParkedQueueRequest> take_some(std::vector<ParkedQueueRequest>& requests) {
  if (requests.size() <= Limiter::most_requests) return std::exchange(requests, {});
  const auto end = requests.begin() + Limiter::most_requests;
  std::vector<ParkedQueueRequest> some{requests.begin(), end};
  requests.erase(requests.begin(), end);
  return some;
}

bool has_business(const PartitionState& partition) {
  return partition.acks.next_report() != SteadyTime::max() || !partition.awaiting_keys.empty() ||
         !partition.grants.empty() || !partition.parked_queues.empty();
}

}  // namespace

Agenda LocalQueue::plan(const gates::Policy* policy, const PartitionState* next) {
  const Guard guard{*this};
  const SteadyTime now = steady_now();
  dispatcher_asleep_ = false;
  refill_level_.reset();
  check_heartbeats(now);
  note_absences();
  prefetch_.update();
  const Census census = take_census(now);
  give_up_stale(census, now);
  wake_threads(census.slow);

  Agenda agenda{.epoch = epoch_};
  const bool takes_jobs = policy != nullptr && first_deadline_ != SteadyTime::max();
  const std::size_t fetch =
      takes_jobs ? plan_intake(agenda, *policy, census, next != nullptr, now) : 0;
  const bool was_isolating = trials_.isolating();
  for (PartitionState& partition : partitions_) {
    partition.has_unstarted.store(partition.unstarted > 0, std::memory_order_relaxed);
    const bool fetches = &partition == next && fetch > 0;
    if (!partition.is_idle) continue;
    if (!fetches && !has_business(partition) && &partition != trials_.partition()) continue;
    Plan plan = plan_for(partition, fetches ? fetch : 0, census, now);
    if (!plan.is_empty()) agenda.plans.push_back(std::move(plan));
  }

  if (agenda.plans.empty()) {
    agenda.next_event =
        was_isolating == trials_.isolating() ? next_event(agenda, census, now) : now;
    dispatcher_asleep_ = true;
    if (is_quiet()) tell_supervisor();
  }
  return agenda;
}

// A bucket that waited for such a partition would keep its slots from the rest of its class.
void LocalQueue::note_absences() {
  for (PartitionState& partition : partitions_) {
    const bool is_absent =
        !partition.alive_until || partition.response == PartitionState::Response::absent;
    if (is_absent == partition.is_absent) continue;
    partition.is_absent = is_absent;
    if (!is_absent) continue;
    buckets_.withdraw(std::exchange(partition.parked_queues, {}));
    buckets_.withdraw(std::exchange(partition.parked_queues_under_way, {}));
  }
}

/// Returns how many jobs to fetch from queues.
std::size_t LocalQueue::plan_intake(Agenda& agenda, const gates::Policy& policy,
                                    const Census& census, bool queues_have_jobs, SteadyTime now) {
  std::size_t room = 0;
  if (!is_quiet() && !trials_.isolating() &&
      std::ranges::any_of(partitions_, &PartitionState::takes_jobs)) {
    const std::size_t free_threads = slots_.size() - census.busy;
    const std::size_t ahead = prefetch_.jobs_ahead(slots_.size() - census.stuck);
    const std::size_t coming = expected();
    const std::size_t held = waiting() + coming;
    const std::size_t wanted = free_threads + ahead;
    // Waiting until half of the jobs have gone makes the in-flight lists large.
    if (held <= free_threads + ahead / 2 && held < wanted) {
      room = std::min(wanted - held, prefetch_.jobs_in(spare_bytes()));
    }
    if (room == 0 && coming <= ahead / 2) refill_level_ = ahead / 2 - coming;
  }
  agenda.has_room = room > 0;

  // Parked jobs and queued ones share the room, so that neither starves the other.
  std::size_t for_parked_queues = 0;
  if (room > 0 && buckets_.wants_to_take(now)) {
    parked_queues_have_turn_ = !parked_queues_have_turn_;
    for_parked_queues = queues_have_jobs ? (room + (parked_queues_have_turn_ ? 1 : 0)) / 2 : room;
  }
  room -= for_parked_queues;
  if (for_parked_queues > 0 || buckets_.has_news()) {
    const auto is_open = [this](const store::ParkedQueue& parked_queue) {
      return partition_of(parked_queue).takes_jobs();
    };
    for (ParkedQueueRequest& request : buckets_.requests(policy, is_open, for_parked_queues, now)) {
      PartitionState& partition = partition_of(*request.parked_queue);
      const bool limit_is_elsewhere = !partition.is_home() && request.limit.restricts();
      (limit_is_elsewhere ? partitions_.front().grants : partition.parked_queues)
          .push_back(std::move(request));
    }
  }
  return std::min(room + for_parked_queues, prefetch_.most_per_fetch());
}

// Room is kept for what is on its way. A slow primary must not tie up all of it, and a stalled one
// ties up none.
std::size_t LocalQueue::expected() const {
  std::size_t brisk = 0;
  std::size_t slow = 0;
  for (const PartitionState& partition : partitions_) {
    if (partition.response >= PartitionState::Response::stalled || !partition.alive_until) continue;
    (partition.response == PartitionState::Response::brisk ? brisk : slow) +=
        partition.asked + partition.awaiting_keys.size() + partition.freeing_keys.size() +
        jobs_wanted_by(partition.grants) + jobs_wanted_by(partition.parked_queues);
  }
  return brisk + std::min(slow, (slots_.size() + 1) / 2);
}

/// How much more it may hold. A primary that is stalled must not tie that up for the others.
std::size_t LocalQueue::spare_bytes() const {
  const auto counts = [](const PartitionState& partition) {
    return partition.response < PartitionState::Response::stalled && partition.alive_until;
  };
  std::size_t waiting = 0;
  for (const PartitionState& partition : partitions_)
    waiting += counts(partition) ? partition.acks.bytes() : 0;
  const std::size_t most = std::max(slots_.size(), std::size_t{10}) * bytes_per_thread;
  if (waiting < prefetch_.most_bytes_waiting()) return most - waiting;

  std::size_t running = 0;
  std::set<const FetchedList*> in_use;
  for (const WorkerSlot& slot : slots_) {
    if (!slot.job || !counts(slot.job->partition()) || !in_use.insert(slot.job->list).second)
      continue;
    const std::size_t bytes = slot.job->list->jobs.bytes->size();
    waiting -= bytes;
    running += std::min(bytes, most_bytes_counted_per_job);
  }
  return waiting < prefetch_.most_bytes_waiting() ? most - std::min(most, waiting + running) : 0;
}

bool LocalQueue::is_fetching() const {
  return std::ranges::any_of(partitions_, [](const PartitionState& partition) {
    return partition.asked > 0 && partition.response == PartitionState::Response::brisk;
  });
}

Plan LocalQueue::plan_for(PartitionState& partition, std::size_t fetch, const Census& census,
                          SteadyTime now) {
  Plan plan{&partition, epoch_};
  const bool hosts_trial = &partition == trials_.partition();
  if (hosts_trial) plan.trial = trials_.to_announce(census.latest_start, now);
  for (auto& [job, key] : std::exchange(partition.awaiting_keys, {})) {
    partition.freeing_keys.push_back(job);
    plan.keys.push_back(std::move(key));
  }
  if (partition.alive_until) {
    plan.grants = take_some(partition.grants);
    plan.parked_queues = take_some(partition.parked_queues);
    plan.fetch = partition.takes_jobs() ? fetch : 0;
  }

  // A parked queue must have its jobs before it is asked who is next.
  AckBuffer& acks = partition.acks;
  if (trials_.needs_report() || is_quiet() ||
      (!plan.parked_queues.empty() && acks.has_parked_jobs())) {
    acks.hurry();
  }
  plan.report = acks.report(now);
  partition.is_clogged = acks.is_clogged();
  partition.exchanging = !plan.is_empty();
  partition.reporting = !plan.report.empty();
  partition.parked_queues_under_way = plan.parked_queues;
  partition.asked = plan.fetch + jobs_wanted_by(plan.grants) + jobs_wanted_by(plan.parked_queues);

  if (hosts_trial && acks.next_report() > now) trials_.reporting();
  if (hosts_trial && !partition.exchanging) trials_.reported(now);
  return plan;
}

void LocalQueue::give_up_stale(const Census& census, SteadyTime now) {
  const auto is_stale = [&](const std::deque<FetchedJob>& line) {
    return !line.empty() && now - line.front().list->arrived >= prefetch_.hold_limit();
  };
  const bool can_start = runnable() <= slots_.size() - census.busy && !trials_.isolating();
  // They wait for any that are on their way, to go back together and keep their order.
  if (!can_start && (is_stale(ready_) || is_stale(cleared_)) && !is_fetching())
    hand_back_runnable(now);
  buckets_.park_stale(now);
  collect_bucket_exits(now);

  for (const FetchedJob& suspect : trials_.take_overflow()) {
    const Time later = gates::Jitter{}.after(wait_for_next_trial, clock_.at(now));
    record(suspect, rescheduled(job::Payload{suspect.payload()}, suspect.queue(), later),
           std::nullopt, now);
  }
}

SteadyTime LocalQueue::next_event(const Agenda& agenda, const Census& census,
                                  SteadyTime now) const {
  SteadyTime next = buckets_.next_event(agenda.has_room);
  // A partition that is away brings news when it returns.
  for (const PartitionState& partition : partitions_) {
    if (!partition.is_idle) continue;
    next = std::min(next, partition.acks.next_report());
    if (&partition == trials_.partition()) {
      next = std::min(next, trials_.next_event(census.latest_start, now));
    }
  }
  // The threads that are awake may turn out to be on slow jobs.
  if (runnable() > 0) {
    const bool can_wake = !asleep_.empty() && !trials_.isolating();
    next = std::min(next, now + (can_wake ? 2 * slow_job : prefetch_.hold_limit() / 4));
  }
  return next;
}

LocalQueue::Census LocalQueue::take_census(SteadyTime now) const {
  Census census;
  for (const WorkerSlot& slot : slots_) {
    if (!slot.job) continue;
    ++census.busy;
    if (now - slot.started >= slow_job) ++census.slow;
    if (now - slot.started >= prefetch_.hold_limit()) ++census.stuck;
    census.latest_start = std::max(census.latest_start.value_or(slot.started), slot.started);
  }
  return census;
}

void LocalQueue::wake_threads(std::size_t slow) {
  const std::size_t moving = slots_.size() - asleep_.size() - slow;
  std::size_t wanted = std::min(
      runnable(), prefetch_.useful_threads() - std::min(prefetch_.useful_threads(), moving));
  if (trials_.isolating()) wanted = !cleared_.empty() && cleared_.front().on_trial ? 1 : 0;
  for (; wanted > 0 && !asleep_.empty(); --wanted) {
    asleep_.back()->asleep = false;
    to_wake_.push_back(asleep_.back());
    asleep_.pop_back();
  }
}

}  // namespace interlock::server

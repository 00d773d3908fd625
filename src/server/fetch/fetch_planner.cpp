#include "server/fetch/fetch_planner.hpp"

#include <algorithm>
#include <set>

namespace interlock::server {
namespace {

using Request = store::ParkedQueueRequest;
using Response = PartitionState::Response;

/// A running job takes about twice its size. With this, ten slots stay within 64 MiB.
constexpr std::size_t bytes_per_slot = std::size_t{1200} << 10;
/// One huge job must not keep all others from running.
constexpr std::size_t most_bytes_counted_per_job = std::size_t{2} << 20;

std::size_t jobs_wanted_by(std::span<const Request> requests) {
  std::size_t jobs = 0;
  for (const Request& request : requests) jobs += request.to_take;
  return jobs;
}

std::vector<Request> take_some(std::vector<Request>& requests) {
  if (requests.size() <= Limiter::most_requests) return std::exchange(requests, {});
  const auto end = requests.begin() + Limiter::most_requests;
  std::vector<Request> some{requests.begin(), end};
  requests.erase(requests.begin(), end);
  return some;
}

bool has_requests(const PartitionState& partition) {
  return partition.acks.next_due() != SteadyTime::max() || !partition.awaiting_keys.empty() ||
         !partition.grants.empty() || !partition.admissions.empty();
}

/// A primary that is stalled must not tie up room that the others could use.
bool is_answering(const PartitionState& partition) {
  return partition.response < Response::stalled && partition.alive_until;
}

}  // namespace

FetchPlan FetchPlanner::plan(const gates::Policy* policy, const PartitionState* next) {
  io_.fetcher_is_asleep = false;
  io_.refill_level.reset();
  note_absences();
  prefetch_.update();
  const WorkerSlots::Load load = slots_.load(prefetch_.longest_wait());
  queue_.give_up_stale(load);
  queue_.wake_slots();

  const std::size_t room = policy != nullptr ? room_for_jobs(load) : 0;
  const std::size_t fetch =
      policy != nullptr ? share_with_parked(room, *policy, next != nullptr) : 0;
  FetchPlan plan{.epoch = epoch_, .has_room = room > 0};
  for (PartitionState& partition : partitions_) {
    partition.has_unstarted.store(partition.unstarted > 0, std::memory_order_relaxed);
    const bool fetches = &partition == next && fetch > 0;
    if (!partition.is_idle || (!fetches && !has_requests(partition))) continue;
    RoundTrip trip = round_trip_for(partition, fetches ? fetch : 0);
    if (!trip.is_empty()) plan.round_trips.push_back(std::move(trip));
  }

  if (plan.round_trips.empty()) {
    plan.next_event = next_event(plan.has_room);
    io_.fetcher_is_asleep = true;
    if (queue_.is_quiet()) io_.wakeups.supervisor = true;
  }
  return plan;
}

// A bucket that waited for such a partition would keep its slots from the rest of its class.
void FetchPlanner::note_absences() {
  for (PartitionState& partition : partitions_) {
    const bool is_absent = !partition.alive_until || partition.response == Response::absent;
    if (is_absent == partition.is_absent) continue;
    partition.is_absent = is_absent;
    if (!is_absent) continue;
    limiter_.withdraw(std::exchange(partition.admissions, {}));
    if (partition.under_way) limiter_.withdraw(std::exchange(partition.under_way->admissions, {}));
  }
}

std::size_t FetchPlanner::room_for_jobs(const WorkerSlots::Load& load) {
  if (queue_.is_quiet() || std::ranges::none_of(partitions_, &PartitionState::takes_jobs)) return 0;
  const std::size_t free_slots = slots_.size() - load.busy;
  const std::size_t ahead = prefetch_.jobs_ahead(slots_.size() - load.long_running);
  const std::size_t expected = expected_jobs();
  const std::size_t have = queue_.waiting() + expected;
  const std::size_t wanted = free_slots + ahead;
  // Waiting until half of the jobs have gone makes the fetches large.
  const bool is_low = have <= free_slots + ahead / 2 && have < wanted;
  const std::size_t room = is_low ? std::min(wanted - have, prefetch_.jobs_in(spare_bytes())) : 0;
  if (room == 0 && expected <= ahead / 2) io_.refill_level = ahead / 2 - expected;
  return room;
}

// Room is kept for what is on its way, but a slow primary must not tie up all of it.
std::size_t FetchPlanner::expected_jobs() {
  std::size_t prompt = 0;
  std::size_t slow = 0;
  for (const PartitionState& partition : partitions_) {
    if (!is_answering(partition)) continue;
    std::size_t& jobs = partition.response == Response::prompt ? prompt : slow;
    jobs += partition.awaiting_keys.size() + jobs_wanted_by(partition.grants) +
            jobs_wanted_by(partition.admissions);
    if (const auto& trip = partition.under_way) jobs += trip->jobs + trip->freeing_keys.size();
  }
  return prompt + std::min(slow, (slots_.size() + 1) / 2);
}

std::size_t FetchPlanner::spare_bytes() {
  std::size_t waiting = 0;
  for (const PartitionState& partition : partitions_) {
    if (is_answering(partition)) waiting += partition.acks.bytes();
  }
  const std::size_t most = std::max(slots_.size(), std::size_t{10}) * bytes_per_slot;
  if (waiting < prefetch_.most_bytes_waiting()) return most - waiting;

  std::size_t running = 0;
  std::set<const FetchedList*> in_use;
  for (const WorkerSlot& slot : slots_) {
    if (!slot.job || !is_answering(slot.job->partition())) continue;
    if (!in_use.insert(slot.job->list).second) continue;
    const std::size_t bytes = slot.job->list->jobs.bytes->size();
    waiting -= bytes;
    running += std::min(bytes, most_bytes_counted_per_job);
  }
  return waiting < prefetch_.most_bytes_waiting() ? most - std::min(most, waiting + running) : 0;
}

/// Parked jobs and queued ones share the room, so that neither starves the other. Returns the
/// queues' share.
std::size_t FetchPlanner::share_with_parked(std::size_t room, const gates::Policy& policy,
                                            bool queues_have_jobs) {
  std::size_t for_parked = 0;
  if (room > 0 && limiter_.wants_to_take(io_.now)) {
    parked_get_odd_job_ = !parked_get_odd_job_;
    for_parked = queues_have_jobs ? (room + (parked_get_odd_job_ ? 1 : 0)) / 2 : room;
  }
  room -= for_parked;
  const bool may_ask =
      std::ranges::any_of(partitions_, [](auto& each) { return each.is_alive.load(); });
  if (may_ask && (for_parked > 0 || limiter_.has_news())) {
    const auto is_open = [this](const auto& parked) { return partitions_.of(parked).takes_jobs(); };
    for (Request& request : limiter_.requests(policy, is_open, for_parked, io_.now)) {
      PartitionState& partition = partitions_.of(*request.parked_queue);
      const bool limit_is_elsewhere = !partition.is_home() && request.limit.restricts();
      (limit_is_elsewhere ? partitions_.home().grants : partition.admissions)
          .push_back(std::move(request));
    }
  }
  return std::min(room + for_parked, prefetch_.most_per_fetch());
}

RoundTrip FetchPlanner::round_trip_for(PartitionState& partition, std::size_t fetch) {
  RoundTrip trip{&partition, epoch_};
  PartitionState::UnderWay under_way;
  for (auto& [job, key] : std::exchange(partition.awaiting_keys, {})) {
    under_way.freeing_keys.push_back(job);
    trip.keys.push_back(std::move(key));
  }
  if (partition.alive_until) {
    trip.grants = take_some(partition.grants);
    trip.admissions = take_some(partition.admissions);
    trip.fetch = partition.takes_jobs() ? fetch : 0;
  }

  // A list must have its jobs before it is asked which is next.
  AckBuffer& acks = partition.acks;
  if (queue_.is_quiet() || acks.has_handed_back() ||
      (!trip.admissions.empty() && acks.has_parked_jobs()))
    acks.hurry();
  trip.acks = acks.take_due(io_.now);
  partition.is_clogged = acks.is_clogged();
  if (trip.is_empty()) return trip;
  under_way.has_acks = !trip.acks.empty();
  under_way.admissions = trip.admissions;
  under_way.jobs = trip.fetch + jobs_wanted_by(trip.grants) + jobs_wanted_by(trip.admissions);
  partition.under_way = std::move(under_way);
  return trip;
}

SteadyTime FetchPlanner::next_event(bool has_room) {
  SteadyTime next = std::min(queue_.next_event(), limiter_.next_event(has_room));
  // The end of a round trip wakes the fetcher anyway.
  for (const PartitionState& partition : partitions_) {
    if (partition.is_idle) next = std::min(next, partition.acks.next_due());
  }
  return next;
}

bool FetchPlanner::apply(RoundTrip& trip, store::Exchange::Answer answer, Duration took) {
  PartitionState& partition = *trip.partition;
  PartitionState::UnderWay under_way = *std::exchange(partition.under_way, std::nullopt);
  prefetch_.round_trip_took(took);
  answer.unacked ? partition.acks.refused(std::move(trip.acks), answer.is_full, io_.now)
                 : partition.acks.confirm(trip.acks);
  partition.is_clogged = partition.acks.is_clogged();

  for (FetchedJob& job : under_way.freeing_keys) {
    job.key_freed = true;
    queue_.resume(job);
  }
  apply_grants(trip, answer.grants);
  apply_admissions(trip, under_way.admissions, answer.parked_queues);
  for (store::InFlightList& list : answer.lists) {
    queue_.receive(open(partition, std::move(list), nullptr), welcomes(partition, trip.epoch));
  }
  queue_.wake_slots();
  return partition.acks.is_refused();
}

void FetchPlanner::apply_grants(RoundTrip& trip, std::span<const store::Grant> grants) {
  if (grants.empty() || trip.epoch != epoch_) return limiter_.withdraw(trip.grants);
  for (std::size_t index = 0; Request & request : trip.grants) {
    const store::Grant& grant = request.grant.emplace(grants[index++]);
    PartitionState& partition = partitions_.of(*request.parked_queue);
    if (!partition.is_absent) {
      partition.admissions.push_back(std::move(request));
      continue;
    }
    // With its parked queue out of reach, this is all the answer that the bucket gets.
    const store::ParkedQueueAnswer answer{.slots = grant.slots,
                                          .starts = request.has_parked ? 0 : grant.starts,
                                          .still_parked = request.has_parked ? 1U : 0U};
    limiter_.apply(request, answer, {}, io_.now);
  }
}

void FetchPlanner::apply_admissions(RoundTrip& trip, std::span<const Request> awaited,
                                    std::span<store::ParkedQueueAnswer> answers) {
  const bool is_current = !awaited.empty() && !answers.empty() && trip.epoch == epoch_;
  for (std::size_t index = 0; store::ParkedQueueAnswer & answer : answers) {
    const Request& request = trip.admissions[index++];
    std::vector<FetchedJob> taken;
    if (answer.taken) taken = open(*trip.partition, std::move(*answer.taken), request.parked_queue);
    if (!is_current || !welcomes(*trip.partition, trip.epoch) ||
        limiter_.has_sent_back(request.parked_queue, io_.now)) {
      queue_.hand_back(std::exchange(taken, {}));
    }
    if (is_current) limiter_.apply(request, answer, taken, io_.now);
  }
  if (!is_current) limiter_.withdraw(awaited);
  queue_.collect_from_limiter();
}

void FetchPlanner::receive(PartitionState& partition, store::InFlightList list,
                           std::optional<std::uint64_t> epoch) {
  queue_.receive(open(partition, std::move(list), nullptr), welcomes(partition, epoch));
  queue_.wake_slots();
}

bool FetchPlanner::welcomes(const PartitionState& partition,
                            std::optional<std::uint64_t> epoch) const {
  return epoch == epoch_ && partition.alive_until && !queue_.is_quiet();
}

std::vector<FetchedJob> FetchPlanner::open(PartitionState& partition, store::InFlightList list,
                                           ParkedQueuePointer origin) {
  prefetch_.fetched(list.payloads.size(), list.bytes->size());
  return partition.acks.open(partition, std::move(list), std::move(origin), io_.now);
}

void FetchPlanner::begin_epoch() {
  ++epoch_;
  for (PartitionState& partition : partitions_) {
    limiter_.withdraw(std::exchange(partition.grants, {}));
    limiter_.withdraw(std::exchange(partition.admissions, {}));
  }
}

bool FetchPlanner::is_acked() {
  return !queue_.is_reordering() &&
         std::ranges::all_of(partitions_, [](const PartitionState& partition) {
           const auto& trip = partition.under_way;
           const bool is_awaited = trip && (trip->has_acks || !partition.is_absent);
           return !is_awaited && partition.acks.next_due() == SteadyTime::max();
         });
}

}  // namespace interlock::server

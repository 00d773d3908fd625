// The floor as the dispatcher uses it: what to ask of Redis, and what to do with the answer.

#include <algorithm>

#include "gates/jitter.hpp"
#include "server/fates.hpp"
#include "server/floor.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;

/// A thread that has been on one job for this long is not about to take the next.
constexpr Duration slow_job = 250us;
constexpr Duration wait_for_next_trial = 5s;

}  // namespace

Plan Floor::plan(const gates::Policy* policy, bool queues_have_jobs) {
  const Guard guard{*this};
  const SteadyTime now = steady_now();
  dispatcher_asleep_ = false;
  refill_level_.reset();
  check_heartbeat(now);
  appetite_.update();
  const Census census = take_census(now);
  give_up_stale(census, now);
  wake_threads(census.slow);

  Plan plan;
  plan.life = life_;
  plan.trial = trials_.to_announce(census.latest_start, now);
  for (auto& [task, key] : std::exchange(awaiting_keys_, {})) {
    freeing_keys_.push_back(task);
    plan.keys.push_back(std::move(key));
  }
  if (policy != nullptr && alive_until_) plan_intake(plan, *policy, census, queues_have_jobs, now);

  // A lot must have its jobs before it is asked who is next.
  if (trials_.needs_report() || is_quiet() || (!plan.lots.empty() && ledger_.has_parked_jobs())) {
    ledger_.hurry();
  }
  plan.report = ledger_.report(now);
  if (ledger_.next_report() > now) trials_.reporting();

  exchanging_ = !plan.is_empty();
  if (!exchanging_) {
    trials_.reported(now);
    plan.next_event = next_event(plan, census, now);
    dispatcher_asleep_ = true;
    if (is_quiet()) tell_supervisor();
  }
  return plan;
}

void Floor::plan_intake(Plan& plan, const gates::Policy& policy, const Census& census,
                        bool queues_have_jobs, SteadyTime now) {
  std::size_t room = 0;
  if (!is_quiet() && !trials_.isolating() && !ledger_.is_clogged()) {
    const std::size_t free_threads = seats_.size() - census.busy;
    const std::size_t ahead = appetite_.jobs_ahead(seats_.size() - census.stuck);
    // Waiting until half of the jobs have gone makes the batches large.
    const std::size_t refill_level = free_threads + ahead / 2;
    const std::size_t wanted = free_threads + ahead;
    if (waiting() <= refill_level && waiting() < wanted) room = wanted - waiting();
    if (room == 0) refill_level_ = ahead / 2;
  }
  plan.has_room = room > 0;

  // Parked jobs and queued ones share the room, so that neither starves the other.
  std::size_t for_lots = 0;
  if (room > 0 && lanes_.wants_to_take(now)) {
    lots_have_turn_ = !lots_have_turn_;
    for_lots = queues_have_jobs ? (room + (lots_have_turn_ ? 1 : 0)) / 2 : room;
  }
  room -= for_lots;
  if (for_lots > 0 || lanes_.has_news()) plan.lots = lanes_.requests(policy, for_lots, now);
  if (queues_have_jobs) plan.fetch = std::min(room + for_lots, store::most_jobs_per_batch);
}

void Floor::give_up_stale(const Census& census, SteadyTime now) {
  const auto is_stale = [&](const std::deque<Task>& line) {
    return !line.empty() && now - line.front().batch->arrived >= appetite_.hold_limit();
  };
  const bool can_start = runnable() <= seats_.size() - census.busy && !trials_.isolating();
  if (!can_start && (is_stale(ready_) || is_stale(cleared_))) hand_back_runnable(now);
  lanes_.park_stale(now);
  collect_lane_exits(now);

  for (const Task& suspect : trials_.take_overflow()) {
    const Time later = gates::Jitter{}.after(wait_for_next_trial, wall_now());
    record(suspect, postponed(job::Payload{suspect.payload()}, suspect.queue(), later),
           std::nullopt, now);
  }
}

SteadyTime Floor::next_event(const Plan& plan, const Census& census, SteadyTime now) const {
  SteadyTime next = std::min({ledger_.next_report(), lanes_.next_event(plan.has_room),
                              trials_.next_event(census.latest_start, now)});
  // The threads that are awake may turn out to be on slow jobs.
  if (runnable() > 0) {
    const bool can_wake = !asleep_.empty() && !trials_.isolating();
    next = std::min(next, now + (can_wake ? 2 * slow_job : appetite_.hold_limit() / 4));
  }
  return next;
}

void Floor::apply(Plan& plan, store::Exchange::Answer answer, Duration round_trip) {
  const Guard guard{*this};
  const SteadyTime now = steady_now();
  exchanging_ = false;
  check_heartbeat(now);
  appetite_.round_trip_took(round_trip);
  answer.unsettled ? ledger_.refused(std::move(plan.report), now) : ledger_.confirm(plan.report);

  const bool is_welcome = welcomes(plan.life);
  if (const std::optional<Task> suspect = trials_.reported(now)) cleared_.push_front(*suspect);
  for (Task& task : freeing_keys_) {
    task.key_freed = true;
    task.on_trial ? cleared_.push_front(task) : cleared_.push_back(task);
  }
  freeing_keys_.clear();

  for (std::size_t index = 0; index < answer.lots.size(); ++index) {
    store::LotAnswer& lot = answer.lots[index];
    std::vector<Task> taken;
    if (lot.taken) taken = ledger_.open(std::move(*lot.taken), plan.lots[index].lot, now);
    if (!is_welcome || lanes_.is_resting(plan.lots[index].lot, now))
      hand_back_all(std::exchange(taken, {}), now);
    if (plan.life == life_) lanes_.apply(plan.lots[index], lot, taken, now);
  }
  lanes_.finish_round(plan.lots);
  collect_lane_exits(now);

  for (store::Batch& batch : answer.batches) receive(std::move(batch), is_welcome, now);
  wake_threads(take_census(now).slow);
}

void Floor::deliver(store::Batch batch, std::uint64_t life) {
  const Guard guard{*this};
  const SteadyTime now = steady_now();
  check_heartbeat(now);
  receive(std::move(batch), welcomes(life), now);
  wake_threads(take_census(now).slow);
}

// What was granted before a lost heartbeat may have gone to another server since.
bool Floor::welcomes(std::uint64_t life) const {
  return life == life_ && alive_until_ && !is_quiet();
}

void Floor::receive(store::Batch batch, bool is_welcome, SteadyTime now) {
  appetite_.fetched(batch.payloads.size(), batch.bytes->size());
  const std::vector<Task> tasks = ledger_.open(std::move(batch), nullptr, now);
  if (is_welcome) {
    ready_.insert(ready_.end(), tasks.begin(), tasks.end());
  } else {
    hand_back_all(tasks, now);
  }
}

bool Floor::holds(std::int64_t batch) {
  const Guard guard{*this};
  return ledger_.holds(batch);
}

void Floor::disown(store::Batch batch) {
  const Guard guard{*this};
  receive(std::move(batch), false, steady_now());
}

void Floor::notice(std::span<const store::Lot> lots) {
  const Guard guard{*this};
  if (is_quiet()) return;
  lanes_.notice(lots, steady_now());
  tell_dispatcher();
}

void Floor::hand_back_all(std::span<const Task> tasks, SteadyTime now) {
  if (tasks.empty()) return;
  for (const Task& task : tasks) record(task, hand_back(task), std::nullopt, now);
  ledger_.hurry();
  tell_dispatcher();
}

void Floor::hand_back_runnable(SteadyTime now) {
  std::vector<Task> tasks{cleared_.begin(), cleared_.end()};
  tasks.insert(tasks.end(), ready_.begin(), ready_.end());
  cleared_.clear();
  ready_.clear();
  // A suspect that has been named is about to start, and the others are what it waited for.
  if (!tasks.empty() && tasks.front().on_trial && alive_until_ && !is_quiet()) {
    cleared_.push_back(tasks.front());
    tasks.erase(tasks.begin());
  }
  hand_back_all(tasks, now);
}

Floor::Census Floor::take_census(SteadyTime now) const {
  Census census;
  for (const Seat& seat : seats_) {
    if (!seat.task) continue;
    ++census.busy;
    if (now - seat.started >= slow_job) ++census.slow;
    if (now - seat.started >= appetite_.hold_limit()) ++census.stuck;
    census.latest_start = std::max(census.latest_start.value_or(seat.started), seat.started);
  }
  return census;
}

void Floor::wake_threads(std::size_t slow) {
  const std::size_t moving = seats_.size() - asleep_.size() - slow;
  std::size_t wanted = std::min(
      runnable(), appetite_.useful_threads() - std::min(appetite_.useful_threads(), moving));
  if (trials_.isolating()) wanted = !cleared_.empty() && cleared_.front().on_trial ? 1 : 0;
  for (; wanted > 0 && !asleep_.empty(); --wanted) {
    asleep_.back()->asleep = false;
    to_wake_.push_back(asleep_.back());
    asleep_.pop_back();
  }
}

std::size_t Floor::waiting() const {
  return runnable() + lanes_.waiting() + trials_.waiting() + awaiting_keys_.size() +
         freeing_keys_.size();
}

}  // namespace interlock::server

// The floor as it decides what to ask of Redis.

#include <algorithm>
#include <set>

#include "gates/jitter.hpp"
#include "server/fates.hpp"
#include "server/floor.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;
using store::LotRequest;

/// A thread that has been on one job for this long is not about to take the next.
constexpr Duration slow_job = 250us;
constexpr Duration wait_for_next_trial = 5s;
/// A running job takes about twice its size. With this, ten threads stay within 64 MiB.
constexpr std::size_t bytes_per_thread = std::size_t{1200} << 10;
/// One huge job must not keep all others from running.
constexpr std::size_t most_bytes_counted_per_job = std::size_t{2} << 20;

std::size_t jobs_wanted_by(std::span<const LotRequest> requests) {
  std::size_t jobs = 0;
  for (const LotRequest& request : requests) jobs += request.to_take;
  return jobs;
}

std::vector<LotRequest> take_some(std::vector<LotRequest>& requests) {
  if (requests.size() <= Lanes::most_requests) return std::exchange(requests, {});
  const auto end = requests.begin() + Lanes::most_requests;
  std::vector<LotRequest> some{requests.begin(), end};
  requests.erase(requests.begin(), end);
  return some;
}

bool has_business(const Source& source) {
  return source.ledger.next_report() != SteadyTime::max() || !source.awaiting_keys.empty() ||
         !source.grants.empty() || !source.lots.empty();
}

}  // namespace

Agenda Floor::plan(const gates::Policy* policy, const Source* next) {
  const Guard guard{*this};
  const SteadyTime now = steady_now();
  dispatcher_asleep_ = false;
  refill_level_.reset();
  check_heartbeats(now);
  note_absences();
  appetite_.update();
  const Census census = take_census(now);
  give_up_stale(census, now);
  wake_threads(census.slow);

  Agenda agenda{.life = life_};
  const bool takes_jobs = policy != nullptr && first_deadline_ != SteadyTime::max();
  const std::size_t fetch =
      takes_jobs ? plan_intake(agenda, *policy, census, next != nullptr, now) : 0;
  const bool was_isolating = trials_.isolating();
  for (Source& source : sources_) {
    source.has_unstarted.store(source.unstarted > 0, std::memory_order_relaxed);
    const bool fetches = &source == next && fetch > 0;
    if (!source.is_idle) continue;
    if (!fetches && !has_business(source) && &source != trials_.source()) continue;
    Plan plan = plan_for(source, fetches ? fetch : 0, census, now);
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

// A lane that waited for such a source would keep its slots from the rest of its class.
void Floor::note_absences() {
  for (Source& source : sources_) {
    const bool is_absent = !source.alive_until || source.response == Source::Response::absent;
    if (is_absent == source.is_absent) continue;
    source.is_absent = is_absent;
    if (!is_absent) continue;
    lanes_.withdraw(std::exchange(source.lots, {}));
    lanes_.withdraw(std::exchange(source.lots_under_way, {}));
  }
}

/// Returns how many jobs to fetch from queues.
std::size_t Floor::plan_intake(Agenda& agenda, const gates::Policy& policy, const Census& census,
                               bool queues_have_jobs, SteadyTime now) {
  std::size_t room = 0;
  if (!is_quiet() && !trials_.isolating() && std::ranges::any_of(sources_, &Source::takes_jobs)) {
    const std::size_t free_threads = seats_.size() - census.busy;
    const std::size_t ahead = appetite_.jobs_ahead(seats_.size() - census.stuck);
    const std::size_t coming = expected();
    const std::size_t held = waiting() + coming;
    const std::size_t wanted = free_threads + ahead;
    // Waiting until half of the jobs have gone makes the batches large.
    if (held <= free_threads + ahead / 2 && held < wanted) {
      room = std::min(wanted - held, appetite_.jobs_in(spare_bytes()));
    }
    if (room == 0 && coming <= ahead / 2) refill_level_ = ahead / 2 - coming;
  }
  agenda.has_room = room > 0;

  // Parked jobs and queued ones share the room, so that neither starves the other.
  std::size_t for_lots = 0;
  if (room > 0 && lanes_.wants_to_take(now)) {
    lots_have_turn_ = !lots_have_turn_;
    for_lots = queues_have_jobs ? (room + (lots_have_turn_ ? 1 : 0)) / 2 : room;
  }
  room -= for_lots;
  if (for_lots > 0 || lanes_.has_news()) {
    const auto is_open = [this](const store::Lot& lot) { return source_of(lot).takes_jobs(); };
    for (LotRequest& request : lanes_.requests(policy, is_open, for_lots, now)) {
      Source& source = source_of(*request.lot);
      const bool limit_is_elsewhere = !source.is_home() && request.limit.restricts();
      (limit_is_elsewhere ? sources_.front().grants : source.lots).push_back(std::move(request));
    }
  }
  return std::min(room + for_lots, appetite_.most_per_fetch());
}

// Room is kept for what is on its way. A slow primary must not tie up all of it, and a stalled one
// ties up none.
std::size_t Floor::expected() const {
  std::size_t brisk = 0;
  std::size_t slow = 0;
  for (const Source& source : sources_) {
    if (source.response >= Source::Response::stalled || !source.alive_until) continue;
    (source.response == Source::Response::brisk ? brisk : slow) +=
        source.asked + source.awaiting_keys.size() + source.freeing_keys.size() +
        jobs_wanted_by(source.grants) + jobs_wanted_by(source.lots);
  }
  return brisk + std::min(slow, (seats_.size() + 1) / 2);
}

/// How much more it may hold. A primary that is stalled must not tie that up for the others.
std::size_t Floor::spare_bytes() const {
  const auto counts = [](const Source& source) {
    return source.response < Source::Response::stalled && source.alive_until;
  };
  std::size_t waiting = 0;
  for (const Source& source : sources_) waiting += counts(source) ? source.ledger.bytes() : 0;
  const std::size_t most = std::max(seats_.size(), std::size_t{10}) * bytes_per_thread;
  if (waiting < appetite_.most_bytes_waiting()) return most - waiting;

  std::size_t running = 0;
  std::set<const HeldBatch*> in_use;
  for (const Seat& seat : seats_) {
    if (!seat.task || !counts(seat.task->source()) || !in_use.insert(seat.task->batch).second)
      continue;
    const std::size_t bytes = seat.task->batch->jobs.bytes->size();
    waiting -= bytes;
    running += std::min(bytes, most_bytes_counted_per_job);
  }
  return waiting < appetite_.most_bytes_waiting() ? most - std::min(most, waiting + running) : 0;
}

bool Floor::is_fetching() const {
  return std::ranges::any_of(sources_, [](const Source& source) {
    return source.asked > 0 && source.response == Source::Response::brisk;
  });
}

Plan Floor::plan_for(Source& source, std::size_t fetch, const Census& census, SteadyTime now) {
  Plan plan{&source, life_};
  const bool hosts_trial = &source == trials_.source();
  if (hosts_trial) plan.trial = trials_.to_announce(census.latest_start, now);
  for (auto& [task, key] : std::exchange(source.awaiting_keys, {})) {
    source.freeing_keys.push_back(task);
    plan.keys.push_back(std::move(key));
  }
  if (source.alive_until) {
    plan.grants = take_some(source.grants);
    plan.lots = take_some(source.lots);
    plan.fetch = source.takes_jobs() ? fetch : 0;
  }

  // A lot must have its jobs before it is asked who is next.
  Ledger& ledger = source.ledger;
  if (trials_.needs_report() || is_quiet() || (!plan.lots.empty() && ledger.has_parked_jobs())) {
    ledger.hurry();
  }
  plan.report = ledger.report(now);
  source.is_clogged = ledger.is_clogged();
  source.exchanging = !plan.is_empty();
  source.reporting = !plan.report.empty();
  source.lots_under_way = plan.lots;
  source.asked = plan.fetch + jobs_wanted_by(plan.grants) + jobs_wanted_by(plan.lots);

  if (hosts_trial && ledger.next_report() > now) trials_.reporting();
  if (hosts_trial && !source.exchanging) trials_.reported(now);
  return plan;
}

void Floor::give_up_stale(const Census& census, SteadyTime now) {
  const auto is_stale = [&](const std::deque<Task>& line) {
    return !line.empty() && now - line.front().batch->arrived >= appetite_.hold_limit();
  };
  const bool can_start = runnable() <= seats_.size() - census.busy && !trials_.isolating();
  // They wait for any that are on their way, to go back together and keep their order.
  if (!can_start && (is_stale(ready_) || is_stale(cleared_)) && !is_fetching())
    hand_back_runnable(now);
  lanes_.park_stale(now);
  collect_lane_exits(now);

  for (const Task& suspect : trials_.take_overflow()) {
    const Time later = gates::Jitter{}.after(wait_for_next_trial, clock_.at(now));
    record(suspect, rescheduled(job::Payload{suspect.payload()}, suspect.queue(), later),
           std::nullopt, now);
  }
}

SteadyTime Floor::next_event(const Agenda& agenda, const Census& census, SteadyTime now) const {
  SteadyTime next = lanes_.next_event(agenda.has_room);
  // A source that is away brings news when it returns.
  for (const Source& source : sources_) {
    if (!source.is_idle) continue;
    next = std::min(next, source.ledger.next_report());
    if (&source == trials_.source()) {
      next = std::min(next, trials_.next_event(census.latest_start, now));
    }
  }
  // The threads that are awake may turn out to be on slow jobs.
  if (runnable() > 0) {
    const bool can_wake = !asleep_.empty() && !trials_.isolating();
    next = std::min(next, now + (can_wake ? 2 * slow_job : appetite_.hold_limit() / 4));
  }
  return next;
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

}  // namespace interlock::server

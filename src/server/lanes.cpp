#include "server/lanes.hpp"

#include <algorithm>
#include <limits>

namespace interlock::server {
namespace {

using namespace std::chrono_literals;
using Place = store::Fate::Place;

constexpr Duration rest_length = 500ms;
/// On a Cluster, the primary of a limit can be away while that of its jobs is not.
constexpr Duration wait_for_answer = 200ms;
/// Past this, a lot that has to wait is forgotten until Redis lists it again.
constexpr std::size_t most_lanes = 10'000;

}  // namespace

bool Lanes::enter(Task& task, const std::shared_ptr<const store::Lot>& lot, const Limit& limit) {
  Lane& lane = lane_for(lot);
  set_limit(lane, limit);
  const bool is_next = !lane.has_parked && lane.admitted.empty() && lane.fresh.empty();
  if (is_next && !limit.rate && lane.running < lane.slots) {
    ++lane.running;
    task.lane = &lane;
    return true;
  }
  if (lane.has_parked && lane.fresh.empty()) {
    park(lane, task, Place::back);
  } else {
    lane.fresh.push_back(task);
    ++waiting_;
  }
  mark_changed(lane);
  return false;
}

Lane& Lanes::change_limit(const std::shared_ptr<const store::Lot>& lot, const Limit& limit) {
  Lane& lane = lane_for(lot);
  set_limit(lane, limit);
  mark_changed(lane);
  return lane;
}

void Lanes::leave(Lane& lane, std::optional<Duration> ran_for) {
  --lane.running;
  if (ran_for) lane.job_length = std::max(*ran_for, lane.job_length / 2);
  start_admitted(lane);
  if (lane.listed_in_slots || lane.has_parked) {
    mark_changed(lane);
  } else {
    forget_if_idle(lane);
  }
}

void Lanes::notice(std::span<const store::Lot> lots, SteadyTime now) {
  for (const store::Lot& lot : lots) {
    if (lanes_.size() >= 2 * most_lanes) return;
    Lane& lane = lane_for(std::make_shared<const store::Lot>(lot));
    lane.has_parked = true;
    const SteadyTime earliest = std::max(now, lane.resting_until);
    if (!lane.take_at || *lane.take_at > earliest) set_take_at(lane, earliest);
  }
}

void Lanes::rest(const store::Lot& lot, SteadyTime now) {
  Lane& lane = lane_for(std::make_shared<const store::Lot>(lot));
  lane.has_parked = true;
  lane.resting_until = now + rest_length;
  set_take_at(lane, lane.resting_until);
}

void Lanes::park_stale(SteadyTime now) {
  std::erase_if(crowded_, [&](Lane* lane) {
    if (now < stale_at(*lane, lane->admitted)) return false;
    for (const Task& task : lane->admitted) park(*lane, task, Place::front);
    waiting_ -= lane->admitted.size();
    lane->admitted.clear();
    lane->job_length = std::max(lane->job_length, 2 * appetite_.hold_limit());
    mark_changed(*lane);
    return true;
  });
  for (Lane* lane : asking_) {
    if (now >= stale_at(*lane, lane->fresh)) park_fresh(*lane);
  }
}

std::vector<Task> Lanes::evacuate(bool slots_lost) {
  std::vector<Task> tasks;
  for (auto& [lot, lane] : lanes_) {
    lane.admitted.splice(lane.admitted.end(), lane.fresh);
    tasks.insert(tasks.end(), lane.admitted.begin(), lane.admitted.end());
    lane.admitted.clear();
    if (slots_lost) lane.slots = 0;
    if (lane.listed_in_slots) mark_changed(lane);
  }
  crowded_.clear();
  waiting_ = 0;
  return tasks;
}

std::vector<std::shared_ptr<const store::Lot>> Lanes::with_slots() const {
  std::vector<std::shared_ptr<const store::Lot>> lots;
  for (const auto& [lot, lane] : lanes_) {
    if (lane.listed_in_slots || lane.asking) lots.push_back(lane.lot);
  }
  return lots;
}

bool Lanes::wants_to_take(SteadyTime now) const {
  return (!agenda_.empty() && agenda_.begin()->first <= now) ||
         std::ranges::any_of(changed_, &Lane::has_parked);
}

SteadyTime Lanes::next_event(bool room) const {
  SteadyTime next = room && !agenda_.empty() ? agenda_.begin()->first : SteadyTime::max();
  for (const Lane* lane : crowded_) next = std::min(next, stale_at(*lane, lane->admitted));
  for (const Lane* lane : asking_) next = std::min(next, stale_at(*lane, lane->fresh));
  return next;
}

std::vector<store::LotRequest> Lanes::requests(
    const gates::Policy& policy, const std::function<bool(const store::Lot&)>& is_open,
    std::size_t& room, SteadyTime now) {
  // Those that have waited longest for their parked jobs come first.
  std::vector<Lane*> asking;
  const auto choose = [&](Lane* lane) {
    if (!std::exchange(lane->asking, true)) {
      asking.push_back(lane);
    } else if (asking_.contains(lane)) {
      lane->asks_again = true;
    }
  };
  for (const auto& [time, lane] : agenda_) {
    if (time > now || asking.size() >= std::min(room, most_requests / 2)) break;
    choose(lane);
  }
  for (; !changed_.empty() && asking.size() < most_requests; changed_.pop_front()) {
    changed_.front()->changed = false;
    choose(changed_.front());
  }

  const auto takers = static_cast<std::size_t>(std::ranges::count_if(asking, &Lane::has_parked));
  const std::size_t share = std::max<std::size_t>(room / std::max<std::size_t>(takers, 1), 1);
  std::vector<store::LotRequest> requests;
  requests.reserve(asking.size());
  for (Lane* lane : asking) {
    asking_.insert(lane);
    set_take_at(*lane, std::nullopt);
    requests.push_back(request_for(*lane, policy, is_open(*lane->lot), std::min(share, room), now));
    room -= requests.back().to_take;
  }
  return requests;
}

store::LotRequest Lanes::request_for(Lane& lane, const gates::Policy& policy, bool is_open,
                                     std::size_t share, SteadyTime now) {
  const std::optional<Limit> limit = policy.release_limit(*lane.lot);
  if (limit) set_limit(lane, *limit);
  lane.closed = !limit || !is_open;
  lane.gives_way = (lane.limit.concurrency || lane.listed_in_slots) && !rota_.asks(lane.lot, now);
  if (lane.gives_way && !lane.fresh.empty()) park_fresh(lane);
  const bool takes =
      lane.has_parked && !lane.closed && !lane.gives_way && now >= lane.resting_until;

  const std::size_t admitted = lane.running + lane.admitted.size();
  lane.slots = std::min(lane.slots, admitted);
  const std::size_t ahead =
      lane.limit.concurrency
          ? appetite_.jobs_ahead(std::max<std::size_t>(lane.slots, 1), lane.job_length)
          : share + lane.admitted.size();
  store::LotRequest request{.lot = lane.lot,
                            .limit = lane.limit,
                            .slots_in_use = std::max(lane.slots, lane.running),
                            .admitted = admitted,
                            .fresh = lane.fresh.size(),
                            .most_slots = threads_,
                            .to_take = takes ? share : 0,
                            .ahead = ahead - std::min(ahead, lane.admitted.size()),
                            .has_parked = lane.has_parked};
  // Slots that were taken under a limit that has since been lifted still have to be given back.
  if (lane.listed_in_slots && !request.limit.concurrency) {
    request.limit.concurrency = std::numeric_limits<int>::max();
  }
  lane.listed_in_slots = request.limit.concurrency.has_value();
  return request;
}

void Lanes::apply(const store::LotRequest& request, const store::LotAnswer& answer,
                  std::span<const Task> taken, SteadyTime now) {
  Lane& lane = lane_for(request.lot);
  stop_asking(lane);
  lane.listed_in_slots = lane.listed_in_slots && std::max(answer.slots, request.slots_in_use) > 0;
  // Slots that were granted under another limit do not count under this one.
  const bool current =
      !lane.limit.concurrency || request.limit.concurrency == lane.limit.concurrency;
  lane.slots = current ? answer.slots : 0;
  if (!current) mark_changed(lane);

  if (!lane.lot->is_limited()) {
    exits.cleared.insert(exits.cleared.end(), taken.begin(), taken.end());
  } else {
    lane.admitted.insert(lane.admitted.end(), taken.begin(), taken.end());
    waiting_ += taken.size();
  }
  const std::size_t starts = std::min(answer.starts, lane.fresh.size());
  lane.admitted.splice(lane.admitted.end(), lane.fresh, lane.fresh.begin(),
                       std::next(lane.fresh.begin(), static_cast<std::ptrdiff_t>(starts)));
  lane.has_parked = answer.still_parked > 0;
  // If the lot has only just been emptied, the fresh jobs are next and ask again.
  if (answer.starts < request.fresh && (lane.has_parked || taken.empty())) park_fresh(lane);
  const bool has_spare_slots =
      lane.listed_in_slots && lane.slots > lane.running + lane.admitted.size();
  if (!lane.fresh.empty() || has_spare_slots) mark_changed(lane);
  start_admitted(lane);

  // Only a rate is waited for here. A job that ends asks again, and Redis lists the lot after a
  // pause, and from time to time in case the holder of its slots has died.
  const bool got_no_slot = request.to_take > 0 && taken.empty() && answer.wait == 0s;
  const bool blocked = lane.closed || lane.gives_way || got_no_slot;
  const bool waits =
      lane.has_parked && !blocked && (answer.wait < 1s || lanes_.size() < most_lanes);
  set_take_at(
      lane, waits ? std::optional{std::max(now + answer.wait, lane.resting_until)} : std::nullopt);

  const Rota::Standing standing{.holds_slots = lane.listed_in_slots,
                                .waits = lane.has_parked && !lane.closed &&
                                         (lane.gives_way || (got_no_slot && lane.slots == 0)),
                                .is_done = !lane.has_parked || lane.closed || lane.gives_way};
  forget_if_idle(lane);
  if (!request.limit.concurrency) return;
  if (const auto next = rota_.answered(request.lot, standing, now)) notice({next.get(), 1}, now);
}

void Lanes::withdraw(std::span<const store::LotRequest> requests) {
  for (const store::LotRequest& request : requests) {
    Lane& lane = lane_for(request.lot);
    stop_asking(lane);
    mark_changed(lane);
  }
}

// Jobs that went back while an answer was on its way would end up behind those that it brings.
SteadyTime Lanes::stale_at(const Lane& lane, const std::list<Task>& line) const {
  if (line.empty()) return SteadyTime::max();
  return line.front().batch->arrived + appetite_.hold_limit() +
         (lane.asking ? wait_for_answer : 0s);
}

void Lanes::stop_asking(Lane& lane) {
  lane.asking = false;
  asking_.erase(&lane);
  if (std::exchange(lane.asks_again, false)) mark_changed(lane);
}

void Lanes::park_fresh(Lane& lane) {
  for (const Task& task : lane.fresh) park(lane, task, Place::back);
  waiting_ -= lane.fresh.size();
  lane.fresh.clear();
  mark_changed(lane);
}

Lane& Lanes::lane_for(const std::shared_ptr<const store::Lot>& lot) {
  if (last_used_ == nullptr || (last_used_->lot != lot && *last_used_->lot != *lot)) {
    last_used_ = &lanes_.try_emplace(*lot, Lane{lot}).first->second;
  }
  return *last_used_;
}

void Lanes::set_limit(Lane& lane, const Limit& limit) {
  if (lane.limit == limit) return;
  if (lane.limit.concurrency != limit.concurrency) lane.slots = 0;
  lane.limit = limit;
}

void Lanes::mark_changed(Lane& lane) {
  if (!std::exchange(lane.changed, true)) changed_.push_back(&lane);
}

void Lanes::set_take_at(Lane& lane, std::optional<SteadyTime> time) {
  if (lane.take_at) agenda_.erase({*lane.take_at, &lane});
  // For a lane that is asking, the answer will say when.
  lane.take_at = lane.asking ? std::nullopt : time;
  if (lane.take_at) agenda_.emplace(*time, &lane);
}

void Lanes::start_admitted(Lane& lane) {
  if (lane.admitted.empty()) return;
  for (; !lane.admitted.empty() && (!lane.limit.concurrency || lane.running < lane.slots);
       lane.admitted.pop_front()) {
    ++lane.running;
    --waiting_;
    exits.cleared.emplace_back(lane.admitted.front()).lane = &lane;
  }
  if (lane.admitted.empty()) {
    crowded_.erase(&lane);
  } else {
    crowded_.insert(&lane);
  }
}

void Lanes::park(Lane& lane, const Task& task, Place end) {
  exits.parked.emplace_back(task, to_list(task, end, lane.lot));
  lane.has_parked = true;
}

void Lanes::forget_if_idle(Lane& lane) {
  if (lane.running > 0 || !lane.admitted.empty() || !lane.fresh.empty() || lane.listed_in_slots ||
      lane.changed || lane.asking || lane.take_at) {
    return;
  }
  last_used_ = nullptr;
  lanes_.erase(store::Lot{*lane.lot});
}

}  // namespace interlock::server

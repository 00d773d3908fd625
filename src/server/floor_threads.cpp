// The floor as the job threads use it.

#include "server/floor.hpp"

namespace interlock::server {

Floor::Floor(std::size_t threads, Duration heartbeat_timeout, const store::Clock& clock)
    : seats_(threads),
      heartbeat_timeout_{heartbeat_timeout},
      clock_{clock},
      lanes_{threads, appetite_} {}

void Floor::Guard::unlock_and_wake() {
  const std::vector<Seat*> seats = std::exchange(floor_.to_wake_, {});
  const bool dispatcher = std::exchange(floor_.to_wake_dispatcher_, false);
  const auto parked = std::exchange(floor_.newly_parked_, {});
  lock_.unlock();
  for (Seat* seat : seats) seat->wakeup.notify_one();
  if (dispatcher) floor_.news_.notify();
  for (const JobView& job : parked) floor_.on_parked(job);
}

bool Floor::next(Seat& seat, FatePointer fate, SteadyTime now) {
  for (;; now = steady_now()) {
    {
      const Guard guard{*this};
      if (guard.had_to_wait()) now = steady_now();
      if (seat.task) {
        const Duration ran_for = now - seat.started;
        appetite_.job_took(ran_for);
        record(unseat(seat), std::exchange(fate, nullptr), ran_for, now);
      }
      if (closed_) return false;
      const bool started = start_next(seat, now);
      if (refill_level_ && (!started || waiting() <= *refill_level_)) tell_dispatcher();
      if (started) return true;
      seat.asleep = true;
      asleep_.push_back(&seat);
    }
    std::unique_lock lock{mutex_};
    seat.wakeup.wait(lock, [&] { return !seat.asleep; });
  }
}

bool Floor::start_next(Seat& seat, SteadyTime now) {
  check_heartbeats(now);
  std::deque<Task>& line = cleared_.empty() ? ready_ : cleared_;
  if (line.empty() || (trials_.isolating() && !line.front().on_trial)) return false;
  seat.task = line.front();
  seat.started = now;
  seat.disowned = false;
  line.pop_front();
  if (&line == &ready_) --seat.task->source().unstarted;
  if (seat.stop_reason.load(std::memory_order_relaxed) != StopReason::none) {
    seat.stop = std::stop_source{};
    seat.stop_reason = StopReason::none;
  }
  return true;
}

Task Floor::unseat(Seat& seat) {
  seat.deadline.reset();
  uncount_late(seat);
  if (is_quiet()) tell_supervisor();
  if (trials_.waiting() > 0) tell_dispatcher();
  return *std::exchange(seat.task, std::nullopt);
}

void Floor::uncount_late(Seat& seat) {
  if (seat.late_lane == nullptr) return;
  lanes_.leave(*std::exchange(seat.late_lane, nullptr), std::nullopt);
  collect_lane_exits(steady_now());
}

void Floor::record(Task task, FatePointer fate, std::optional<Duration> ran_for, SteadyTime now) {
  if (ran_for && fate && fate->lot && fate->place == store::Fate::Place::front) {
    recall(*fate->lot, now);
  }
  if (task.on_trial) trials_.ended();
  if (task.source().ledger.record(task, std::move(fate), now) || task.on_trial) tell_dispatcher();
  if (task.lane != nullptr) {
    lanes_.leave(*task.lane, ran_for);
    collect_lane_exits(now);
  }
}

// A gate has sent a job back to the front of its lot. Those behind it go back with it, in the same
// step, or they would end up ahead of it.
void Floor::recall(const store::Lot& lot, SteadyTime now) {
  lanes_.rest(lot, now);
  std::vector<Task> behind;
  std::erase_if(cleared_, [&](const Task& task) {
    const bool is_behind = task.batch->lot && *task.batch->lot == lot && !task.on_trial;
    if (is_behind) behind.push_back(task);
    return is_behind;
  });
  hand_back_all(behind, now);
}

void Floor::let_start(const Task& task) {
  task.on_trial ? cleared_.push_front(task) : cleared_.push_back(task);
}

void Floor::collect_lane_exits(SteadyTime now) {
  LaneExits& exits = lanes_.exits;
  for (const Task& task : exits.cleared) let_start(task);
  exits.cleared.clear();
  for (auto& [task, fate] : exits.parked) {
    if (!task.batch->lot || !task.batch->lot->is_limited()) newly_parked_.emplace_back(task);
    record(task, std::move(fate), std::nullopt, now);
  }
  exits.parked.clear();
  if (lanes_.has_news()) tell_dispatcher();
}

bool Floor::may_keep_task(const Seat& seat) const {
  return !is_quiet() && seat.stop_reason == StopReason::none;
}

void Floor::hold_for_trial(Seat& seat, bool alone_to_the_end) {
  const Guard guard{*this};
  const SteadyTime now = steady_now();
  const bool is_welcome = may_keep_task(seat);
  const Task task = unseat(seat);
  is_welcome ? trials_.add(task, alone_to_the_end) : hand_back_all({&task, 1}, now);
  tell_dispatcher();
}

void Floor::hold_until_freed(Seat& seat, job::DeduplicationKey key) {
  const Guard guard{*this};
  const SteadyTime now = steady_now();
  const bool is_welcome = may_keep_task(seat);
  appetite_.job_took(now - seat.started);
  const Task task = unseat(seat);
  if (is_welcome) {
    task.source().awaiting_keys.emplace_back(task, std::move(key));
  } else {
    hand_back_all({&task, 1}, now);
  }
  tell_dispatcher();
}

bool Floor::enter_lane(Seat& seat, const std::shared_ptr<const store::Lot>& lot,
                       const Limit& limit) {
  const Guard guard{*this};
  Task& task = *seat.task;
  uncount_late(seat);
  // The limit's key has changed since the job was given this slot.
  if (task.lane != nullptr) lanes_.leave(*std::exchange(task.lane, nullptr), std::nullopt);
  const bool is_welcome = may_keep_task(seat);
  const bool runs = !lot || (is_welcome && lanes_.enter(task, lot, limit));
  if (runs && lanes_.exits.cleared.empty() && !lanes_.has_news()) return true;

  const SteadyTime now = steady_now();
  if (!runs) {
    appetite_.job_took(now - seat.started);
    const Task left = unseat(seat);
    if (!is_welcome) hand_back_all({&left, 1}, now);
  }
  collect_lane_exits(now);
  return runs;
}

void Floor::count_under(const Running& job, const std::shared_ptr<const store::Lot>& lot,
                        const Limit& limit) {
  const Guard guard{*this};
  Seat* seat = seat_of(job);
  if (seat == nullptr) return;
  Lane& lane = lanes_.change_limit(lot, limit);
  if (seat->task->lane != &lane && seat->late_lane != &lane) {
    uncount_late(*seat);
    Lanes::add_running(lane);
    seat->late_lane = &lane;
  }
  tell_dispatcher();
}

void Floor::set_timeout(Seat& seat, Duration timeout) {
  const Guard guard{*this};
  seat.deadline = seat.started + timeout;
  if (*seat.deadline < supervisor_wakes_at_) tell_supervisor();
}

bool Floor::still_owns(const Seat& seat) {
  const Guard guard{*this};
  check_heartbeats(steady_now());
  return !seat.disowned;
}

void Floor::tell_dispatcher() {
  refill_level_.reset();
  if (std::exchange(dispatcher_asleep_, false)) to_wake_dispatcher_ = true;
}

}  // namespace interlock::server

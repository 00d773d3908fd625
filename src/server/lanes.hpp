#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "gates/policy.hpp"
#include "server/appetite.hpp"
#include "server/rota.hpp"
#include "server/task.hpp"
#include "store/exchange.hpp"

namespace interlock::server {

/// This process's side of one lot. It runs job after job through the slots that it holds, so a
/// limit costs round trips by the batch, not by the job.
struct Lane {
  std::shared_ptr<const store::Lot> lot;
  Limit limit{};
  std::size_t slots = 0;
  bool listed_in_slots = false;
  std::size_t running = 0;
  /// Jobs that wait for a slot, and behind them jobs that Redis has not yet admitted.
  std::list<Task> admitted{};
  std::list<Task> fresh{};
  Duration job_length = std::chrono::seconds{1};

  /// Whether the lot holds jobs, as far as this process knows, and when to try for them.
  bool has_parked = false;
  std::optional<SteadyTime> take_at{};
  /// Paused, or out of reach. Redis lists the lot again once that is over.
  bool closed = false;
  /// Another lot of its class has waited long enough for its slots.
  bool gives_way = false;
  /// After a gate sent a job back to the lot.
  SteadyTime resting_until{};
  /// Whether it has something to tell Redis, and whether it is doing so.
  bool changed = false;
  bool asking = false;
  /// It changed while it was asking.
  bool asks_again = false;
};

/// Where jobs go when they leave the lanes. The owner empties it after each call.
struct LaneExits {
  /// These may run.
  std::vector<Task> cleared;
  /// These go to the front or the back of a lot, for want of a slot or a start.
  std::vector<std::pair<Task, FatePointer>> parked;
};

/// Jobs under a limit, and parked jobs on their way out of a lot. Not thread-safe.
class Lanes {
 public:
  /// Keeps one script call to a few milliseconds.
  static constexpr std::size_t most_requests = 200;

  Lanes(std::size_t threads, const Appetite& appetite) : threads_{threads}, appetite_{appetite} {}

  /// Returns true if the job may run now, and sets its `lane`. Otherwise the lanes keep it.
  bool enter(Task& task, const std::shared_ptr<const store::Lot>& lot, const Limit& limit);
  /// Has the lane tell Redis how many of its jobs run under this limit.
  Lane& change_limit(const std::shared_ptr<const store::Lot>& lot, const Limit& limit);
  /// Takes a slot, free or not, for a job that is running already.
  static void add_running(Lane& lane) { ++lane.running; }
  /// Gives up a job's slot. `ran_for` is unset if it did not run.
  void leave(Lane& lane, std::optional<Duration> ran_for);
  /// Redis says that these lots may have a job to start.
  void notice(std::span<const store::Lot> lots, SteadyTime now);
  /// A job that came from the lot was parked again, so those behind it would be too.
  void rest(const store::Lot& lot, SteadyTime now);
  bool is_resting(const std::shared_ptr<const store::Lot>& lot, SteadyTime now) {
    return now < lane_for(lot).resting_until;
  }

  /// Parks jobs that have waited too long for a slot, or for an answer.
  void park_stale(SteadyTime now);
  /// Gives up every waiting job, and with `slots_lost` every slot.
  std::vector<Task> evacuate(bool slots_lost);

  /// The lots in which it holds slots, or may be about to.
  std::vector<std::shared_ptr<const store::Lot>> with_slots() const;
  std::size_t waiting() const { return waiting_; }
  bool has_news() const { return !changed_.empty(); }
  bool wants_to_take(SteadyTime now) const;
  /// When something next falls due, if there is `room` for more jobs or if there is none.
  SteadyTime next_event(bool room) const;

  /// What to ask Redis. Jobs are taken only from a lot that `is_open`. `room` is how many parked
  /// jobs may be taken; it is reduced by those asked for. Follow each request with `apply` or
  /// `withdraw`; until then its lane asks nothing more.
  std::vector<store::LotRequest> requests(const gates::Policy& policy,
                                          const std::function<bool(const store::Lot&)>& is_open,
                                          std::size_t& room, SteadyTime now);
  void apply(const store::LotRequest& request, const store::LotAnswer& answer,
             std::span<const Task> taken, SteadyTime now);
  /// For requests whose answer did not come, or is out of date. Their lanes ask again.
  void withdraw(std::span<const store::LotRequest> requests);

  LaneExits exits;

 private:
  Lane& lane_for(const std::shared_ptr<const store::Lot>& lot);
  store::LotRequest request_for(Lane& lane, const gates::Policy& policy, bool is_open,
                                std::size_t share, SteadyTime now);
  SteadyTime stale_at(const Lane& lane, const std::list<Task>& line) const;
  void stop_asking(Lane& lane);
  void park_fresh(Lane& lane);
  void set_limit(Lane& lane, const Limit& limit);
  void mark_changed(Lane& lane);
  void set_take_at(Lane& lane, std::optional<SteadyTime> time);
  void start_admitted(Lane& lane);
  void park(Lane& lane, const Task& task, store::Fate::Place end);
  void forget_if_idle(Lane& lane);

  std::size_t threads_;
  const Appetite& appetite_;
  std::map<store::Lot, Lane> lanes_;
  Lane* last_used_ = nullptr;
  std::deque<Lane*> changed_;
  std::set<std::pair<SteadyTime, Lane*>> agenda_;
  /// The lanes that have admitted jobs waiting.
  std::set<Lane*> crowded_;
  std::set<Lane*> asking_;
  Rota rota_;
  std::size_t waiting_ = 0;
};

}  // namespace interlock::server

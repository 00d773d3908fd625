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
#include "server/admit/slot_rotation.hpp"
#include "server/fetch/fetched_job.hpp"
#include "server/fetch/prefetch.hpp"
#include "store/inflight/exchange.hpp"

namespace interlock::server {

/// This process's side of one parked queue. It runs job after job through the slots that it holds,
/// so a limit costs round trips by the fetch, not by the job.
struct Bucket {
  ParkedQueuePointer parked_queue;
  Limit limit{};
  std::size_t slots = 0;
  bool listed_in_slots = false;
  std::size_t running = 0;
  /// Jobs that wait for a slot, and behind them jobs that Redis has not yet admitted.
  std::list<FetchedJob> admitted{};
  std::list<FetchedJob> fresh{};
  Duration job_length = std::chrono::seconds{1};

  /// Whether the parked queue holds jobs, as far as this process knows, and when to try for them.
  bool has_parked = false;
  std::optional<SteadyTime> take_at{};
  /// Paused, or out of reach. Redis lists the parked queue again once that is over.
  bool closed = false;
  /// Another parked queue of its class has waited long enough for its slots.
  bool gives_way = false;
  /// After a gate sent a job back to the parked queue.
  SteadyTime resting_until{};
  /// Whether it has something to tell Redis, and whether it is doing so.
  bool changed = false;
  bool asking = false;
  /// It changed while it was asking.
  bool asks_again = false;
  /// Jobs went to the back, or to the front, of the parked queue while it was asking, so the answer
  /// does not know of them.
  bool has_sent_to_back = false;
  bool has_sent_to_front = false;
  /// The in-flight list of the last job that was admitted.
  std::int64_t newest_list = 0;
};

/// Jobs under a limit, and parked jobs on their way out of a parked queue. Not thread-safe.
class Limiter {
 public:
  /// Keeps one script call to a few milliseconds.
  static constexpr std::size_t most_requests = 200;

  /// The jobs that have left it. The local queue empties this after each call.
  struct Output {
    std::vector<FetchedJob> runnable;
    /// These go to the front or the back of a parked queue, for want of a slot or a start.
    std::vector<std::pair<FetchedJob, TransitionPointer>> parked;
  };

  Limiter(std::size_t capacity, const Prefetch& prefetch)
      : capacity_{capacity}, prefetch_{prefetch} {}

  /// Returns true if the job may run now, and sets its `bucket`. Otherwise the limiter keeps it.
  bool enter(FetchedJob& job, const ParkedQueuePointer& parked_queue, const Limit& limit);
  /// For a job that this process will not run.
  void park_now(const FetchedJob& job, const ParkedQueuePointer& parked_queue, const Limit& limit);
  /// Has the bucket tell Redis how many of its jobs run under this limit.
  Bucket& change_limit(const ParkedQueuePointer& parked_queue, const Limit& limit);
  /// Takes a slot, free or not, for a job that is running already.
  static void add_running(Bucket& bucket) { ++bucket.running; }
  /// Gives up a job's slot. `ran_for` is unset if it did not run.
  void leave(Bucket& bucket, std::optional<Duration> ran_for);
  /// Redis says that these parked queues may have a job to start.
  void notice(std::span<const store::ParkedQueue> parked_queues, SteadyTime now);
  /// A job is about to go back to the front of the parked queue, so those behind it go too.
  void send_back(const ParkedQueuePointer& parked_queue);
  /// The same for one that admission has turned back, as it would the next for a while.
  void rest(const store::ParkedQueue& parked_queue, SteadyTime now);
  /// Whether jobs that arrive from there now would overtake others.
  bool has_sent_back(const ParkedQueuePointer& parked_queue, SteadyTime now) {
    const Bucket& bucket = bucket_for(parked_queue);
    return bucket.has_sent_to_front || now < bucket.resting_until;
  }

  /// Parks jobs that have waited too long for a slot, or for an answer.
  void park_stale(SteadyTime now);
  /// Parks every waiting job, and with `slots_lost` gives up every slot.
  void park_all(bool slots_lost);

  /// The parked queues in which it holds slots, or may be about to.
  std::vector<ParkedQueuePointer> with_slots() const;
  std::size_t waiting() const { return waiting_; }
  bool has_news() const { return !changed_.empty(); }
  bool wants_to_take(SteadyTime now) const;
  /// When something next falls due, if there is `room` for more jobs or if there is none.
  SteadyTime next_event(bool room) const;

  /// What to ask Redis. Jobs are taken only from a parked queue that `is_open`. `room` is how many
  /// parked jobs may be taken; it is reduced by those asked for. Follow each request with `apply`
  /// or `withdraw`; until then its bucket asks nothing more.
  std::vector<store::ParkedQueueRequest> requests(
      const gates::Policy& policy, const std::function<bool(const store::ParkedQueue&)>& is_open,
      std::size_t& room, SteadyTime now);
  void apply(const store::ParkedQueueRequest& request, const store::ParkedQueueAnswer& answer,
             std::span<const FetchedJob> taken, SteadyTime now);
  /// For requests whose answer did not come, or is out of date. Their buckets ask again.
  void withdraw(std::span<const store::ParkedQueueRequest> requests);

  Output output;

 private:
  Bucket& bucket_for(const ParkedQueuePointer& parked_queue);
  store::ParkedQueueRequest request_for(Bucket& bucket, const gates::Policy& policy, bool is_open,
                                        std::size_t share, SteadyTime now);
  std::size_t admit(Bucket& bucket, std::span<const FetchedJob> taken, std::size_t starts);
  void plan_next_take(Bucket& bucket, const store::ParkedQueueRequest& request, Duration wait,
                      bool got_no_slot, SteadyTime now);
  SteadyTime stale_at(const Bucket& bucket, const std::list<FetchedJob>& line) const;
  void stop_asking(Bucket& bucket);
  void park_admitted(Bucket& bucket);
  void park_fresh(Bucket& bucket);
  void set_limit(Bucket& bucket, const Limit& limit);
  void mark_changed(Bucket& bucket);
  void set_take_at(Bucket& bucket, std::optional<SteadyTime> time);
  void start_admitted(Bucket& bucket);
  void park(Bucket& bucket, const FetchedJob& job, Destination end);
  void forget_if_idle(Bucket& bucket);

  std::size_t capacity_;
  const Prefetch& prefetch_;
  std::map<store::ParkedQueue, Bucket> buckets_;
  Bucket* last_used_ = nullptr;
  std::deque<Bucket*> changed_;
  std::set<std::pair<SteadyTime, Bucket*>> due_;
  /// The buckets that have admitted jobs waiting.
  std::set<Bucket*> crowded_;
  std::set<Bucket*> asking_;
  SlotRotation rotation_;
  std::size_t waiting_ = 0;
};

}  // namespace interlock::server

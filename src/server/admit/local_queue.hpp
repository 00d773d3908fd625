#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "server/admit/limiter.hpp"
#include "server/admit/quarantine.hpp"
#include "server/execute/worker_slot.hpp"
#include "server/fetch/plan.hpp"
#include "server/fetch/prefetch.hpp"
#include "store/clock.hpp"
#include "support/waiting.hpp"

namespace interlock::server {

/// A job that some thread is running.
struct Running : JobView {
  std::size_t slot;
  SteadyTime started;
};

/// Where the job threads, the fetcher and the supervisor meet. It decides which job starts
/// next and what to ask of Redis, does no I/O, and runs no user code. One lock guards all of it,
/// and an ordinary job takes that lock once.
class LocalQueue {
 public:
  LocalQueue(std::size_t threads, Duration heartbeat_timeout, const store::Clock& clock);

  /// Adds it if it is new; the home partition must be the first. A partition is never removed.
  PartitionState& partition(const store::Keyspace& keys);
  std::size_t partition_count() const { return partition_count_; }
  std::vector<PartitionState*> partitions();

  // For the job threads.

  WorkerSlot& slot(std::size_t number) { return slots_.at(number); }
  /// Records the transition of the seat's task, if it has one, and waits for another. Returns false
  /// once the local queue has closed.
  bool next(WorkerSlot& slot, TransitionPointer transition, SteadyTime now);
  /// These three may take the seat's task away, to hand it out again when it has been cleared.
  void hold_for_trial(WorkerSlot& slot, bool alone_to_the_end);
  void hold_until_freed(WorkerSlot& slot, job::DeduplicationKey key);
  /// Returns whether the task may run now. A null parked queue means that it has no limit.
  bool enter_bucket(WorkerSlot& slot, const std::shared_ptr<const store::ParkedQueue>& parked_queue,
                    const Limit& limit);
  void set_timeout(WorkerSlot& slot, Duration timeout);
  /// False if the heartbeat has been lost since the seat's job started.
  bool still_owns(const WorkerSlot& slot);
  bool is_quiet() const { return quiet_.load(std::memory_order_relaxed); }

  // For the fetcher.

  /// At most one plan for each partition that `is_idle`; follow each with `apply`. Only `next` may
  /// fetch, and without a policy nothing is taken. If there is no plan, `news` fires when there may
  /// be more to do.
  Agenda plan(const gates::Policy* policy, const PartitionState* next);
  void apply(Plan& plan, store::Exchange::Answer answer, Duration round_trip);
  const Wakeup& news() const { return news_; }
  /// Takes an in-flight list that a watcher brought. `epoch` is that of the agenda under which it
  /// was armed.
  void deliver(PartitionState& partition, store::InFlightList list, std::uint64_t epoch);
  bool holds(const PartitionState& partition, std::int64_t list);
  std::vector<std::shared_ptr<const store::ParkedQueue>> parked_queues_with_slots();
  /// Hands back an in-flight list that Redis lists under this process, which does not know it.
  void disown(PartitionState& partition, store::InFlightList list);
  void notice(std::span<const store::ParkedQueue> parked_queues);
  /// Called, unlocked, with each job that a limit has parked.
  std::function<void(const JobView&)> on_parked;

  // For the heartbeat and the supervisor.

  struct Renewal {
    PartitionState* partition;
    bool was_alive;
  };
  /// The jobs of these partitions start only before this deadline. Returns whether the heartbeat
  /// had been lost in any.
  bool renew(std::span<const Renewal> renewals, SteadyTime alive_until);
  /// Hands back every job that has not started, and takes no more.
  void quiet();
  std::vector<Running> running();
  /// Does nothing if that job has ended.
  void stop(const Running& job, StopReason reason);
  /// For a caller that knows the seat's job to be still running.
  void stop(WorkerSlot& slot, StopReason reason);
  /// Counts a job under a concurrency limit that was set after it started. Does nothing if it has
  /// ended.
  void count_under(const Running& job,
                   const std::shared_ptr<const store::ParkedQueue>& parked_queue,
                   const Limit& limit);
  void stop_all(StopReason reason);
  /// Fires the stop tokens that are due, then waits until `deadline` or until something that
  /// concerns the supervisor has changed.
  void supervise(SteadyTime deadline);
  void alert_supervisor();
  struct Status {
    bool is_running_jobs;
    /// Whether Redis has heard of every job that has ended.
    bool is_acked;
  };
  Status status();
  /// Ends the job threads.
  void close();

 private:
  class Guard;

  struct Census {
    std::size_t busy = 0;
    /// Busy with one job for so long that they are not counted on for the next.
    std::size_t slow = 0;
    std::size_t stuck = 0;
    std::optional<SteadyTime> latest_start;
  };

  WorkerSlot* slot_of(const Running& job);
  bool start_next(WorkerSlot& slot, SteadyTime now);
  FetchedJob unseat(WorkerSlot& slot);
  void uncount_late(WorkerSlot& slot);
  void record(FetchedJob job, TransitionPointer transition, std::optional<Duration> ran_for,
              SteadyTime now);
  void recall(const store::ParkedQueue& parked_queue, SteadyTime now);
  bool may_keep_job(const WorkerSlot& slot) const;
  void let_start(const FetchedJob& job);
  void collect_bucket_exits(SteadyTime now);
  PartitionState& partition_of(const store::ParkedQueue& parked_queue);
  bool welcomes(const PartitionState& partition, std::uint64_t epoch) const;
  void weigh(const store::InFlightList& list);
  void receive(PartitionState& partition, store::InFlightList list, bool is_welcome,
               SteadyTime now);
  void apply_grants(Plan& plan, std::span<const store::Grant> grants, SteadyTime now);
  void apply_parked_queues(Plan& plan, std::span<store::ParkedQueueAnswer> answers, SteadyTime now);
  void hand_back_all(std::span<const FetchedJob> jobs, SteadyTime now);
  void hand_back_runnable(SteadyTime now);
  void evacuate(bool slots_lost, SteadyTime now);
  void check_heartbeats(SteadyTime now) {
    if (now >= first_deadline_) lose_overdue(now);
  }
  void lose_overdue(SteadyTime now);
  void request_stop(WorkerSlot& slot, StopReason reason);
  void give_up_stale(const Census& census, SteadyTime now);
  void note_absences();
  std::size_t expected() const;
  std::size_t spare_bytes() const;
  bool is_fetching() const;
  std::size_t plan_intake(Agenda& agenda, const gates::Policy& policy, const Census& census,
                          bool queues_have_jobs, SteadyTime now);
  Plan plan_for(PartitionState& partition, std::size_t fetch, const Census& census, SteadyTime now);
  SteadyTime next_event(const Agenda& agenda, const Census& census, SteadyTime now) const;
  Census take_census(SteadyTime now) const;
  void wake_threads(std::size_t slow);
  std::size_t runnable() const { return cleared_.size() + ready_.size(); }
  std::size_t waiting() const { return runnable() + buckets_.waiting() + trials_.waiting(); }
  void tell_dispatcher();
  void tell_supervisor();

  std::mutex mutex_;
  std::deque<WorkerSlot> slots_;
  /// The last to fall asleep is the first to be woken, because its cache is warm.
  std::vector<WorkerSlot*> asleep_;
  std::deque<FetchedJob> ready_;
  /// These have waited for something already, so they go first.
  std::deque<FetchedJob> cleared_;
  Duration heartbeat_timeout_;
  const store::Clock& clock_;
  std::deque<PartitionState> partitions_;
  std::map<std::pair<std::string, int>, PartitionState*> by_shard_;
  std::atomic<std::size_t> partition_count_ = 0;
  Prefetch prefetch_;
  Limiter buckets_;
  Quarantine trials_;

  std::atomic<bool> quiet_ = false;
  bool closed_ = false;
  /// Of the partitions that are alive.
  SteadyTime first_deadline_ = SteadyTime::max();
  /// Counts the times that a heartbeat was lost.
  std::uint64_t epoch_ = 0;

  Wakeup news_;
  bool dispatcher_asleep_ = false;
  /// The fetcher is woken when no more than this many jobs wait.
  std::optional<std::size_t> refill_level_;
  bool parked_queues_have_turn_ = false;

  std::condition_variable supervisor_wakeup_;
  bool supervisor_alerted_ = false;
  SteadyTime supervisor_wakes_at_{};

  // What a Guard does after it unlocks, so that nobody wakes only to wait for the lock.
  std::vector<WorkerSlot*> to_wake_;
  bool to_wake_dispatcher_ = false;
  std::vector<JobView> newly_parked_;
};

/// Holds the local queue's lock, and sends the wake-ups that were decided under it once it is
/// released.
class LocalQueue::Guard {
 public:
  explicit Guard(LocalQueue& floor)
      : floor_{floor}, lock_{floor.mutex_, std::try_to_lock}, had_to_wait_{!lock_.owns_lock()} {
    if (had_to_wait_) lock_.lock();
  }
  ~Guard() {
    if (floor_.to_wake_dispatcher_ || !floor_.to_wake_.empty() || !floor_.newly_parked_.empty()) {
      unlock_and_wake();
    }
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;

  bool had_to_wait() const { return had_to_wait_; }

 private:
  void unlock_and_wake();

  LocalQueue& floor_;
  std::unique_lock<std::mutex> lock_;
  bool had_to_wait_;
};

}  // namespace interlock::server

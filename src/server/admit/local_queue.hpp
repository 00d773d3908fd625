#pragma once

#include <atomic>
#include <deque>
#include <span>

#include "server/admit/limiter.hpp"
#include "server/admit/reorder_buffer.hpp"
#include "server/fetch/partition_state.hpp"

namespace interlock::server {

/// The jobs that this process has fetched and not yet started. It decides which is next, keeps
/// those that admission makes wait, and passes every job's transition on to be acknowledged. Not
/// thread-safe.
class LocalQueue {
 public:
  LocalQueue(CoreIo& io, PartitionStates& partitions, WorkerSlots& slots, Prefetch& prefetch,
             Limiter& limiter)
      : io_{io}, partitions_{partitions}, slots_{slots}, prefetch_{prefetch}, limiter_{limiter} {}

  // For a worker slot's processor.

  /// Gives the slot the next job. If there is none, the slot is idle until it is woken.
  bool take(WorkerSlot& slot);
  /// Ends the slot's job.
  void commit(WorkerSlot& slot, TransitionPointer transition);
  /// Returns whether the job may run now. If not, it leaves the slot, to be taken again once it
  /// may. A null parked queue means that it has no limit.
  bool enter_limit(WorkerSlot& slot, const ParkedQueuePointer& parked_queue, const Limit& limit);
  /// The job leaves the slot, to be taken again once Redis has freed the key.
  void await_key(WorkerSlot& slot, job::DeduplicationKey key);

  // For the fetch planner.

  /// Takes jobs from a queue. Unless they are `welcome`, they go straight back.
  void receive(std::span<const FetchedJob> jobs, bool welcome);
  void resume(const FetchedJob& job) { resumed_.push_back(job); }
  void hand_back(std::span<const FetchedJob> jobs);
  /// Follow each change to the limiter with this.
  void collect_from_limiter();
  /// Gives up jobs that have waited too long, so that other servers can have them.
  void give_up_stale(const WorkerSlots::Load& load);
  void wake_slots();
  /// When it next needs one of those two calls.
  SteadyTime next_event() const;
  std::size_t waiting() const { return runnable() + reordered_.size() + limiter_.waiting(); }
  /// Whether a job has left its worker slot and has yet to be given a place.
  bool is_reordering() const { return reordered_.size() > 0; }

  // For the rest of the server.

  /// Redis says that these may have a job to start.
  void notice(std::span<const store::ParkedQueue> parked_queues);
  /// Counts a running job under a concurrency limit that was set after it started.
  void count_under(WorkerSlot& slot, const ParkedQueuePointer& parked_queue, const Limit& limit);
  /// Gives up every job that has not started; and with `slots_lost`, the slots of every limit.
  void give_up_all(bool slots_lost);
  /// Takes no more jobs, for good. Returns false if that was so already.
  bool quiet();
  /// Any thread may call it.
  bool is_quiet() const { return quiet_.load(std::memory_order_relaxed); }

 private:
  FetchedJob vacate(WorkerSlot& slot);
  void uncount_late(WorkerSlot& slot);
  void end(const FetchedJob& job, TransitionPointer transition, std::optional<Duration> ran_for);
  void in_order(ReorderBuffer::Entry entry);
  void release_in_order();
  void join_line(ReorderBuffer::Entry entry);
  void recall(const store::ParkedQueue& parked_queue);
  void hand_back_runnable();
  bool may_keep_job(const WorkerSlot& slot) const;
  std::size_t runnable() const { return resumed_.size() + fetched_.size(); }

  CoreIo& io_;
  PartitionStates& partitions_;
  WorkerSlots& slots_;
  Prefetch& prefetch_;
  Limiter& limiter_;
  std::deque<FetchedJob> fetched_;
  /// These have waited for something already, so they go first.
  std::deque<FetchedJob> resumed_;
  ReorderBuffer reordered_{slots_};
  std::atomic<bool> quiet_ = false;
};

}  // namespace interlock::server

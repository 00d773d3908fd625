#pragma once

#include <atomic>
#include <deque>
#include <list>
#include <optional>
#include <ranges>
#include <stop_token>
#include <vector>

#include "server/core_io.hpp"

namespace interlock::server {

enum class StopReason { none, timeout, cancelled, shutdown, lost_heartbeat, middleware };

/// Room for one job in an executor.
struct WorkerSlot {
  enum class Stage { admitting, admitted, running_here, running_in_child };

  // The core's lock guards these. The first three change only in the calls of the slot's own
  // processor, so that may read them without the lock.
  std::optional<FetchedJob> job;
  SteadyTime started;
  /// Kept from job to job until it has been asked to stop.
  std::stop_source stop;
  std::size_t number = 0;
  /// Counts the jobs that all slots have taken, up to this one.
  std::uint64_t sequence = 0;
  /// Whether another server may have been given the job since it started here.
  bool disowned = false;
  std::optional<SteadyTime> deadline;
  /// Where the job is counted under a limit that was set after it started.
  Bucket* late_bucket = nullptr;
  /// For a quarantined job, how many such may run at once.
  std::optional<std::size_t> most_suspects;

  std::atomic<StopReason> stop_reason = StopReason::none;
  std::atomic<Stage> stage = Stage::admitting;
};

/// A job that has a worker slot.
struct RunningJob : JobView {
  std::size_t slot;
  SteadyTime started;
  WorkerSlot::Stage stage;
  std::optional<SteadyTime> deadline;
  bool is_suspect;
};

/// Which jobs are running, and which of them have to stop. Not thread-safe.
class WorkerSlots {
 public:
  /// A slot that has had one job for this long is not about to take the next.
  static constexpr Duration slow_job = std::chrono::microseconds{250};

  struct Load {
    std::size_t busy = 0;
    std::size_t slow = 0;
    /// Busy for so long that no job should be fetched ahead for them.
    std::size_t long_running = 0;
  };

  WorkerSlots(std::size_t count, CoreIo& io);

  std::size_t size() const { return slots_.size(); }
  WorkerSlot& at(std::size_t number) { return slots_.at(number); }
  auto begin() { return slots_.begin(); }
  auto end() { return slots_.end(); }
  Load load(Duration long_job) const;
  std::vector<RunningJob> running() const;
  /// Null if that job has ended.
  WorkerSlot* find(const RunningJob& job);

  void occupy(WorkerSlot& slot, const FetchedJob& job);
  static FetchedJob vacate(WorkerSlot& slot);
  /// The slot looks for no job until it is woken. All begin so.
  void set_idle(const WorkerSlot& slot) { idle_.push_back(slot.number); }
  std::size_t idle_count() const { return idle_.size(); }
  void wake(std::size_t count);

  /// One whose admission has taken over a second no longer counts, so that a user's gate that
  /// hangs holds up no other job for good.
  bool is_in_admission(const WorkerSlot& slot) const;
  /// That of the job that was taken first, or null.
  const WorkerSlot* first_in_admission();
  /// That one, and all that have taken a job since.
  auto since_first_in_admission() {
    return std::ranges::subrange{first_in_admission_, by_sequence_.end()};
  }

  /// Lets a quarantined job run, if no more than `most` do then and the others allow that too.
  bool admit_suspect(WorkerSlot& slot, std::size_t most);

  void set_deadline(WorkerSlot& slot, SteadyTime deadline);
  void request_stop(WorkerSlot& slot, StopReason reason);
  /// Returns the stop sources to fire, and brings `next_look` forward to the next deadline.
  std::vector<std::stop_source> due_to_stop(SteadyTime& next_look);

 private:
  CoreIo& io_;
  std::deque<WorkerSlot> slots_;
  /// The last to become idle is the first to be woken, because its cache is warm.
  std::vector<std::size_t> idle_;
  std::list<WorkerSlot*> by_sequence_;
  /// Of each slot in that list.
  std::vector<std::list<WorkerSlot*>::iterator> places_;
  /// No slot before this one is in admission.
  std::list<WorkerSlot*>::iterator first_in_admission_ = by_sequence_.end();
  std::uint64_t last_sequence_ = 0;
  SteadyTime next_look_{};
};

}  // namespace interlock::server

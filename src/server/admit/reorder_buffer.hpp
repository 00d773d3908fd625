#pragma once

#include <cstdint>
#include <map>

#include "server/execute/worker_slots.hpp"

namespace interlock::server {

/// Worker slots take jobs in order, but admit them side by side. This keeps a job that is to join
/// a line of waiting jobs until those that belong ahead of it have joined. Not thread-safe.
class ReorderBuffer {
 public:
  /// A job on its way to the limiter or, with a transition, to Redis.
  struct Entry {
    bool goes_to_front() const {
      return transition && transition->destination == Destination::front;
    }

    FetchedJob job;
    /// That of its worker slot as it was taken.
    std::uint64_t sequence;
    TransitionPointer transition{};
    ParkedQueuePointer limited_queue{};
    Limit limit{};
    /// False if it may only be parked.
    bool may_run = false;
  };

  explicit ReorderBuffer(WorkerSlots& slots) : slots_{slots} {}

  std::size_t size() const { return entries_.size(); }
  /// Whether no job that was taken before this one is here or still in admission.
  bool is_next(std::uint64_t sequence) const;
  bool must_wait(const Entry& entry) const;
  void add(Entry entry);
  void forbid_runs() {
    for (auto& [sequence, entry] : entries_) entry.may_run = false;
  }
  /// Returns those that need wait no longer, in order.
  std::vector<Entry> release();

 private:
  bool is_blocked(const Entry& entry) const;

  WorkerSlots& slots_;
  std::map<std::uint64_t, Entry> entries_;
  std::size_t for_front_ = 0;
};

}  // namespace interlock::server

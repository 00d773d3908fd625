#pragma once

#include <functional>
#include <mutex>
#include <span>

#include "server/fetch/fetch_planner.hpp"
#include "support/waiting.hpp"

namespace interlock::server {

/// Every decision about which job starts when, and what to ask of Redis. It reads no clock, does
/// no I/O, runs no user's code and has no thread, so a simulation can drive it. Not thread-safe.
class Core {
 public:
  struct Renewal {
    PartitionState* partition;
    /// Whether Redis still had this process's jobs and slots.
    bool was_alive;
  };

  Core(std::size_t capacity, Duration heartbeat_timeout)
      : partitions{heartbeat_timeout}, slots{capacity, io}, limiter{capacity, prefetch} {}

  /// Call it before anything else whenever time may have passed.
  void advance_to(SteadyTime now) {
    io.now = std::max(io.now, now);
    if (io.now >= first_expiry_) expire_heartbeats();
  }
  /// The jobs of these partitions start only before this deadline. Returns whether the heartbeat
  /// had been lost in any.
  bool renew(std::span<const Renewal> renewals, SteadyTime alive_until);
  /// When the next heartbeat runs out.
  SteadyTime first_expiry() const { return first_expiry_; }

  CoreIo io;
  PartitionStates partitions;
  WorkerSlots slots;
  Prefetch prefetch;
  Limiter limiter;
  LocalQueue queue{io, partitions, slots, prefetch, limiter};
  FetchPlanner planner{io, partitions, slots, prefetch, limiter, queue};

 private:
  void expire_heartbeats();

  SteadyTime first_expiry_ = SteadyTime::max();
};

/// The core as a server's threads share it, behind one lock. An ordinary job takes that lock once.
class SharedCore {
 public:
  /// Gives access to the core, at the present time. Its end delivers the core's wake-ups.
  class Lock {
   public:
    Lock(SharedCore& shared, std::optional<SteadyTime> now)
        : shared_{shared}, lock_{shared.mutex_, std::try_to_lock} {
      if (!lock_.owns_lock()) {
        lock_.lock();
        now.reset();
      }
      shared.core_.advance_to(now ? *now : steady_now());
    }
    ~Lock() {
      if (shared_.core_.io.wakeups.any()) unlock_and_wake();
    }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;

    Core* operator->() const { return &shared_.core_; }

   private:
    void unlock_and_wake();

    SharedCore& shared_;
    std::unique_lock<std::mutex> lock_;
  };

  /// Both are called without the lock, from any thread.
  struct Listeners {
    std::function<void(std::size_t slot)> wake_slot;
    std::function<void(const JobView&)> on_parked;
  };

  SharedCore(std::size_t capacity, Duration heartbeat_timeout, Listeners listeners)
      : core_{capacity, heartbeat_timeout}, listeners_{std::move(listeners)} {}

  /// A caller that has only just read the clock can pass that on.
  Lock lock(std::optional<SteadyTime> now = std::nullopt) { return {*this, now}; }
  WorkerSlot& slot(std::size_t number) { return core_.slots.at(number); }
  std::size_t capacity() const { return core_.slots.size(); }
  bool is_quiet() const { return core_.queue.is_quiet(); }
  std::size_t partition_count() const { return core_.partitions.count(); }

  const Wakeup fetcher_wakeup;
  const Wakeup supervisor_wakeup;

 private:
  std::mutex mutex_;
  Core core_;
  Listeners listeners_;
};

}  // namespace interlock::server

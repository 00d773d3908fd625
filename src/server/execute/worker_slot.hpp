#pragma once

#include <atomic>
#include <condition_variable>
#include <optional>
#include <stop_token>

#include "server/fetch/fetched_job.hpp"

namespace interlock::server {

enum class StopReason { none, timeout, cancelled, shutdown, lost_heartbeat, middleware };

/// One job thread's place on the local queue.
struct WorkerSlot {
  // The local queue's lock guards these. Only the thread itself writes the first three, so it may
  // read them without the lock.
  std::optional<FetchedJob> job;
  SteadyTime started;
  /// Kept from job to job until it has been asked to stop.
  std::stop_source stop;
  std::atomic<StopReason> stop_reason = StopReason::none;
  /// Whether another server may have been given the job since it started here.
  bool disowned = false;
  std::optional<SteadyTime> deadline;
  /// Where the job is counted under a limit that was set after it started.
  Bucket* late_bucket = nullptr;
  bool asleep = false;
  std::condition_variable wakeup;
};

}  // namespace interlock::server

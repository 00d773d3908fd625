#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "store/inflight/owners.hpp"
#include "store/inflight/transition.hpp"
#include "support/time.hpp"

namespace interlock::server {

struct Bucket;
struct PartitionState;

/// Null for a job that simply finished, which is the usual case and so allocates nothing.
using TransitionPointer = std::unique_ptr<store::Transition>;

/// An in-flight list in this process's care.
struct FetchedList : std::enable_shared_from_this<FetchedList> {
  struct Ended {
    std::uint32_t index;
    TransitionPointer transition;
  };

  // Any thread that has one of its tasks may read these. The payloads are freed with the last task.
  store::InFlightList jobs;
  PartitionState* partition = nullptr;
  /// The parked queue that it was taken from, or null for its queue.
  std::shared_ptr<const store::ParkedQueue> parked_queue;
  SteadyTime arrived;
  /// The same moment on the wall clock, which saves each job from reading that.
  Time arrived_by_wall;

  // These are the AckBuffer's.
  /// Jobs that have yet to end; and those, plus the ones whose outcome is withheld.
  std::size_t unended = 0;
  std::size_t unfinished = 0;
  std::size_t acked = 0;
  std::vector<Ended> unreported;
  bool has_transitions = false;
  SteadyTime report_by;
};

/// One job in flight, and what it has been cleared for so far.
struct FetchedJob {
  std::string_view payload() const { return list->jobs.payloads[index]; }
  const std::string& queue() const { return list->jobs.queue; }
  PartitionState& partition() const { return *list->partition; }

  /// Whether it has passed the gates before, and then had to wait.
  bool was_held() const { return bucket != nullptr || key_freed || on_trial; }

  FetchedList* list = nullptr;
  /// The bucket in which it holds a slot.
  Bucket* bucket = nullptr;
  std::uint32_t index = 0;
  bool key_freed = false;
  bool on_trial = false;
};

/// A job's text, for a reader that does not have its task.
struct JobView {
  explicit JobView(const FetchedJob& job)
      : list{job.list->shared_from_this()},
        bytes{list->jobs.bytes},
        payload{job.payload()},
        index{job.index} {}

  const std::string& queue() const { return list->jobs.queue; }

  std::shared_ptr<const FetchedList> list;
  /// Keeps `payload` alive.
  std::shared_ptr<const std::string> bytes;
  std::string_view payload;
  std::uint32_t index;
};

/// Unchanged to a list: the front or back of a parked queue or, if that is null, of its queue.
inline TransitionPointer to_list(const FetchedJob& job, store::Transition::Destination end,
                                 std::shared_ptr<const store::ParkedQueue> parked_queue) {
  return std::make_unique<store::Transition>(
      store::Transition{.destination = end,
                        .payload = std::string{job.payload()},
                        .parked_queue = std::move(parked_queue)});
}

/// Unchanged to where it came from, to be the next one out.
inline TransitionPointer hand_back(const FetchedJob& job) {
  return to_list(job, store::Transition::Destination::front, job.list->parked_queue);
}

}  // namespace interlock::server

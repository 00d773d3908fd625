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

using ParkedQueuePointer = std::shared_ptr<const store::ParkedQueue>;
/// Null for a job that simply finished, which is the usual case and so allocates nothing.
using TransitionPointer = std::unique_ptr<store::Transition>;
using Destination = store::Transition::Destination;

/// An in-flight list that this process owns.
struct FetchedList : std::enable_shared_from_this<FetchedList> {
  struct Ended {
    std::uint32_t index;
    TransitionPointer transition;
  };

  // Any thread that has one of its jobs may read these. The payloads are freed with the last job.
  store::InFlightList jobs;
  PartitionState* partition = nullptr;
  /// Where it was taken from, or null for its queue.
  ParkedQueuePointer parked_queue;
  SteadyTime arrived;

  // These are the AckBuffer's.
  /// Jobs that have yet to end; and those, plus the ones whose transition is withheld.
  std::size_t unended = 0;
  std::size_t unfinished = 0;
  std::size_t acked = 0;
  std::vector<Ended> unsent;
  bool has_transitions = false;
  SteadyTime send_by;
};

/// One job in flight, and how far it has got through admission.
struct FetchedJob {
  std::string_view payload() const { return list->jobs.payloads[index]; }
  const std::string& queue() const { return list->jobs.queue; }
  PartitionState& partition() const { return *list->partition; }
  store::JobPosition position() const { return {list->jobs.number, index}; }
  /// Whether it has passed the switches before, and then had to wait.
  bool has_waited() const { return bucket != nullptr || key_freed; }
  /// The parked queue in whose line it has a place, or null.
  const ParkedQueuePointer& line() const;
  bool waited_in(const store::ParkedQueue& parked_queue) const {
    return line() && *line() == parked_queue;
  }

  FetchedList* list = nullptr;
  /// Set while it has a slot under its limit.
  Bucket* bucket = nullptr;
  std::uint32_t index = 0;
  bool key_freed = false;
};

/// A job's text, for a reader that does not have the job.
struct JobView {
  explicit JobView(const FetchedJob& job)
      : list{job.list->shared_from_this()},
        bytes{list->jobs.bytes},
        payload{job.payload()},
        position{job.position()} {}

  const std::string& queue() const { return list->jobs.queue; }

  std::shared_ptr<const FetchedList> list;
  /// Keeps `payload` alive.
  std::shared_ptr<const std::string> bytes;
  std::string_view payload;
  store::JobPosition position;
};

/// Unchanged to the front or the back of a parked queue or, if that is null, of its queue.
inline TransitionPointer move_to(Destination end, ParkedQueuePointer parked_queue,
                                 const FetchedJob& job) {
  return std::make_unique<store::Transition>(
      store::Transition{.destination = end,
                        .payload = std::string{job.payload()},
                        .parked_queue = std::move(parked_queue)});
}

/// Unchanged to where it waited last, to be the next one out.
inline TransitionPointer handed_back(const FetchedJob& job) {
  return move_to(Destination::front, job.line(), job);
}

}  // namespace interlock::server

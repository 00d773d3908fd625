#pragma once

#include <cstdint>
#include <vector>

#include "server/admit/local_queue.hpp"

namespace interlock::server {

/// What to ask of one partition at once.
struct RoundTrip {
  bool is_empty() const {
    return acks.empty() && keys.empty() && grants.empty() && admissions.empty() && fetch == 0;
  }

  PartitionState* partition;
  std::uint64_t epoch;
  PendingAcks acks{};
  /// To be freed.
  std::vector<job::DeduplicationKey> keys{};
  std::vector<store::ParkedQueueRequest> grants{};
  std::vector<store::ParkedQueueRequest> admissions{};
  /// How many jobs to take from its queues.
  std::size_t fetch = 0;
};

/// All that the fetcher is to do now.
struct FetchPlan {
  std::vector<RoundTrip> round_trips{};
  std::uint64_t epoch = 0;
  /// Whether a job in a queue would be welcome.
  bool has_room = false;
  /// If there are no round trips, when to plan again.
  SteadyTime next_event = SteadyTime::max();
};

/// Decides what to ask of Redis, and gives the answers to the local queue and the limiter. It does
/// no I/O. Not thread-safe.
class FetchPlanner {
 public:
  FetchPlanner(CoreIo& io, PartitionStates& partitions, WorkerSlots& slots, Prefetch& prefetch,
               Limiter& limiter, LocalQueue& queue)
      : io_{io},
        partitions_{partitions},
        slots_{slots},
        prefetch_{prefetch},
        limiter_{limiter},
        queue_{queue} {}

  /// At most one round trip for each partition that `is_idle`; follow each with `apply`. Only
  /// `next` may fetch, and without a policy nothing is taken. If there is no round trip, the
  /// fetcher is woken when there may be more to do.
  FetchPlan plan(const gates::Policy* policy, const PartitionState* next);
  /// Returns whether Redis has refused some transitions, and has yet to accept their like.
  bool apply(RoundTrip& trip, store::Exchange::Answer answer, Duration took);
  /// Takes jobs that came without a round trip. Unless they were asked for in the present `epoch`,
  /// they go straight back.
  void receive(PartitionState& partition, store::InFlightList list,
               std::optional<std::uint64_t> epoch);
  /// After a lost heartbeat: what was asked for or granted so far may have gone to another server.
  void begin_epoch();
  /// Whether Redis has heard of every job that has ended.
  bool is_acked();

 private:
  void note_absences();
  std::size_t room_for_jobs(const WorkerSlots::Load& load);
  std::size_t expected_jobs();
  std::size_t spare_bytes();
  std::size_t share_with_parked(std::size_t room, const gates::Policy& policy,
                                bool queues_have_jobs);
  RoundTrip round_trip_for(PartitionState& partition, std::size_t fetch);
  SteadyTime next_event(bool has_room);

  bool welcomes(const PartitionState& partition, std::optional<std::uint64_t> epoch) const;
  std::vector<FetchedJob> open(PartitionState& partition, store::InFlightList list,
                               ParkedQueuePointer origin);
  void apply_grants(RoundTrip& trip, std::span<const store::Grant> grants);
  void apply_admissions(RoundTrip& trip, std::span<const store::ParkedQueueRequest> awaited,
                        std::span<store::ParkedQueueAnswer> answers);

  CoreIo& io_;
  PartitionStates& partitions_;
  WorkerSlots& slots_;
  Prefetch& prefetch_;
  Limiter& limiter_;
  LocalQueue& queue_;
  /// Counts the times that a heartbeat was lost.
  std::uint64_t epoch_ = 0;
  bool parked_get_odd_job_ = false;
};

}  // namespace interlock::server

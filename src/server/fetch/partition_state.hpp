#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "server/fetch/ack_buffer.hpp"
#include "server/fetch/liveness.hpp"
#include "store/inflight/exchange.hpp"

namespace interlock::server {

/// This server's state in one partition. It has a heartbeat in each, and round trips with each, so
/// that a primary in trouble holds up only its own queues.
struct PartitionState {
  enum class Response {
    prompt,
    /// It keeps taking much longer than the others.
    slow,
    /// Its present round trip is overdue.
    stalled,
    /// It has been for so long that nothing should wait for it.
    absent,
  };

  struct Queues {
    std::vector<QueueOption> all;
    /// The first so many have a watcher, which takes a connection. The others are polled.
    std::size_t watched = 0;
  };

  PartitionState(store::Keyspace keyspace, std::size_t position, Duration heartbeat_timeout)
      : keys{std::move(keyspace)}, index{position}, liveness{heartbeat_timeout} {}

  /// Processes, controls and limits are there. On a single Redis it is the only partition.
  bool is_home() const { return index == 0; }
  bool has_queues() const { return keys.is_whole() || keys.is_shard(); }
  bool takes_jobs() const { return is_alive && !is_absent && !is_clogged; }
  /// Whether to wait in Redis for a job, if the server `has_room` for one.
  bool should_watch(bool has_room) const;
  /// Those of the server's queues that are here.
  Queues queues_among(std::span<const QueueOption> served) const;

  const store::Keyspace keys;
  const std::size_t index;

  // Any thread may use these.
  Liveness liveness;
  /// Whether this process is registered there, so that it may take and start jobs.
  std::atomic<bool> is_alive = false;
  /// Not alive, or `Response::absent`, as of the last plan.
  std::atomic<bool> is_absent = false;
  std::atomic<bool> is_clogged = false;
  /// Whether `unstarted` was above zero at the last plan.
  std::atomic<bool> has_unstarted = false;
  /// If this is wrongly false, a watcher or the poller corrects it.
  std::atomic<bool> has_jobs = has_queues();
  /// Whether a thread of the IoPool is talking to it.
  std::atomic<bool> is_busy = false;
  /// It falls at once and rises in steps, to ignore one bad round trip.
  std::atomic<Duration> round_trip{};

  // The fetcher's thread alone uses these. The first two are its view as it plans.
  bool is_idle = false;
  Response response = Response::prompt;
  SteadyTime busy_since;

  // The core's lock guards the rest.
  std::optional<SteadyTime> alive_until;
  bool was_lost = false;
  AckBuffer acks;
  /// Jobs from its queues that wait for a worker slot.
  std::size_t unstarted = 0;

  /// What its next round trip is to ask.
  std::vector<store::ParkedQueueRequest> grants;
  std::vector<store::ParkedQueueRequest> admissions;
  std::vector<std::pair<FetchedJob, job::DeduplicationKey>> awaiting_keys;

  struct UnderWay {
    bool has_acks = false;
    /// How many it may bring.
    std::size_t jobs = 0;
    /// Those whose answers the limiter still waits for.
    std::vector<store::ParkedQueueRequest> admissions{};
    std::vector<FetchedJob> freeing_keys{};
  };
  /// Of its present round trip.
  std::optional<UnderWay> under_way;
};

/// The first is the home partition. None is ever removed or moved. Not thread-safe.
class PartitionStates {
 public:
  explicit PartitionStates(Duration heartbeat_timeout) : heartbeat_timeout_{heartbeat_timeout} {}

  /// Adds it if it is new.
  PartitionState& of(const store::Keyspace& keys);
  PartitionState& of(const store::ParkedQueue& parked_queue);
  PartitionState& home() { return all_.front(); }
  std::vector<PartitionState*> list();
  /// Any thread may call it.
  std::size_t count() const { return count_; }
  auto begin() { return all_.begin(); }
  auto end() { return all_.end(); }

 private:
  Duration heartbeat_timeout_;
  std::deque<PartitionState> all_;
  std::map<std::pair<std::string, int>, PartitionState*> by_shard_;
  std::atomic<std::size_t> count_ = 0;
};

}  // namespace interlock::server

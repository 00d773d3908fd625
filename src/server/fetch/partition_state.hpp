#pragma once

#include <atomic>
#include <optional>
#include <utility>
#include <vector>

#include "server/fetch/ack_buffer.hpp"
#include "server/fetch/liveness.hpp"
#include "store/inflight/exchange.hpp"

namespace interlock::server {

/// This server's dealings with one partition. It has a heartbeat in each, and round trips with
/// each, so that a primary in trouble holds up only its own queues.
///
/// The first is the home partition, and on a single Redis the only one.
struct PartitionState {
  /// Each takes a connection. Further queues are polled.
  static constexpr std::size_t most_watchers = 64;

  enum class Response {
    brisk,
    /// It keeps taking much longer than the others.
    slow,
    /// Its present round trip is overdue.
    stalled,
    /// It has been for so long that nothing should wait for it.
    absent,
  };

  PartitionState(store::Keyspace partition, std::size_t position, Duration heartbeat_timeout)
      : keys{std::move(partition)}, index{position}, contact{heartbeat_timeout} {}

  bool is_home() const { return index == 0; }
  bool takes_jobs() const { return is_alive && !is_absent && !is_clogged; }
  bool holds_jobs() const { return keys.is_whole() || keys.is_shard(); }
  /// How many of its queues can have a watcher.
  std::size_t watchers() const {
    if (keys.is_whole()) return most_watchers;
    return index <= most_watchers ? 1 : 0;
  }

  const store::Keyspace keys;
  const std::size_t index;

  // Any thread may use these.
  Liveness contact;
  /// Whether this process is registered there, so that it may take and start jobs.
  std::atomic<bool> is_alive = false;
  /// Not alive, or `Response::absent`, as of the local queue's last plan.
  std::atomic<bool> is_absent = false;
  std::atomic<bool> is_clogged = false;
  std::atomic<bool> is_refused = false;
  /// Whether `unstarted` was above zero at the local queue's last plan.
  std::atomic<bool> has_unstarted = false;
  /// If this is wrongly false, a watcher or the lookout corrects it.
  std::atomic<bool> has_jobs = holds_jobs();
  /// Whether its fetcher is on an errand.
  std::atomic<bool> is_away = false;
  /// How long its round trips take. It falls at once and rises in steps, to ignore one bad trip.
  std::atomic<Duration> pace{};

  // The fetcher's thread alone uses these. The first two are its view as it plans.
  bool is_idle = false;
  Response response = Response::brisk;
  SteadyTime left_at;

  // The local queue's lock guards these.
  std::optional<SteadyTime> alive_until;
  bool was_lost = false;
  AckBuffer acks;
  /// Jobs from its queues that wait for a thread.
  std::size_t unstarted = 0;
  /// Of the round trip that is under way: whether it carries outcomes, how many jobs it may bring,
  /// and the requests that buckets are still waiting for.
  bool exchanging = false;
  bool reporting = false;
  std::size_t asked = 0;
  std::vector<store::ParkedQueueRequest> parked_queues_under_way;
  /// For the next round trip.
  std::vector<store::ParkedQueueRequest> grants;
  std::vector<store::ParkedQueueRequest> parked_queues;
  std::vector<std::pair<FetchedJob, job::DeduplicationKey>> awaiting_keys;
  std::vector<FetchedJob> freeing_keys;
};

}  // namespace interlock::server

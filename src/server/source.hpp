#pragma once

#include <atomic>
#include <optional>
#include <utility>
#include <vector>

#include "server/contact.hpp"
#include "server/ledger.hpp"
#include "store/exchange.hpp"

namespace interlock::server {

/// This server's dealings with one partition. It has a heartbeat in each, and round trips with
/// each, so that a primary in trouble holds up only its own queues.
///
/// The first is the home partition, and on a single Redis the only one.
struct Source {
  /// Each takes a connection. Further queues are polled.
  static constexpr std::size_t most_doorbells = 64;

  enum class Response {
    brisk,
    /// It keeps taking much longer than the others.
    slow,
    /// Its present round trip is overdue.
    stalled,
    /// It has been for so long that nothing should wait for it.
    absent,
  };

  Source(store::Keyspace partition, std::size_t position, Duration heartbeat_timeout)
      : keys{std::move(partition)}, index{position}, contact{heartbeat_timeout} {}

  bool is_home() const { return index == 0; }
  bool takes_jobs() const { return is_alive && !is_absent && !is_clogged; }
  bool holds_jobs() const { return keys.is_whole() || keys.is_shard(); }
  /// How many of its queues can have a doorbell.
  std::size_t doorbells() const {
    if (keys.is_whole()) return most_doorbells;
    return index <= most_doorbells ? 1 : 0;
  }

  const store::Keyspace keys;
  const std::size_t index;

  // Any thread may use these.
  Contact contact;
  /// Whether this process is registered there, so that it may take and start jobs.
  std::atomic<bool> is_alive = false;
  /// Not alive, or `Response::absent`, as of the floor's last plan.
  std::atomic<bool> is_absent = false;
  std::atomic<bool> is_clogged = false;
  std::atomic<bool> is_refused = false;
  /// Whether `unstarted` was above zero at the floor's last plan.
  std::atomic<bool> has_unstarted = false;
  /// If this is wrongly false, a doorbell or the lookout corrects it.
  std::atomic<bool> has_jobs = holds_jobs();
  /// Whether its station is on an errand.
  std::atomic<bool> is_away = false;
  /// How long its round trips take. It falls at once and rises in steps, to ignore one bad trip.
  std::atomic<Duration> pace{};

  // The dispatcher's thread alone uses these. The first two are its view as it plans.
  bool is_idle = false;
  Response response = Response::brisk;
  SteadyTime left_at;

  // The floor's lock guards these.
  std::optional<SteadyTime> alive_until;
  bool was_lost = false;
  Ledger ledger;
  /// Jobs from its queues that wait for a thread.
  std::size_t unstarted = 0;
  /// Of the round trip that is under way: whether it carries outcomes, how many jobs it may bring,
  /// and the requests that lanes are still waiting for.
  bool exchanging = false;
  bool reporting = false;
  std::size_t asked = 0;
  std::vector<store::LotRequest> lots_under_way;
  /// For the next round trip.
  std::vector<store::LotRequest> grants;
  std::vector<store::LotRequest> lots;
  std::vector<std::pair<Task, job::DeduplicationKey>> awaiting_keys;
  std::vector<Task> freeing_keys;
};

}  // namespace interlock::server

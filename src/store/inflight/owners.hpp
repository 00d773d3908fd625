#pragma once

// Each fetch moves jobs into an in-flight list of their own, which belongs to the server that
// fetched them: their owner. A job leaves it by being marked as acknowledged, or with the whole
// list.

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "job/crash_history.hpp"
#include "store/store.hpp"

namespace interlock::store {

struct InFlightList {
  /// Whether this is the mark that an acknowledged job leaves.
  static bool is_acked(std::string_view payload);

  std::int64_t number = 0;
  std::string queue;
  /// The oldest first. They are views of `bytes`.
  std::vector<std::string_view> payloads;
  std::shared_ptr<const std::string> bytes;
  /// The size of a job that the fetch sent to `dead`, and marked as acknowledged here.
  std::optional<std::int64_t> oversized{};
};

/// The command that reads an in-flight list, and what its reply means.
redis::Command read_list_command(const Keyspace& keys, std::string_view owner, std::int64_t number);
InFlightList to_list(std::int64_t number, std::string queue, redis::Reply jobs);

struct JobPosition {
  std::int64_t list = 0;
  std::uint32_t index = 0;
  auto operator<=>(const JobPosition&) const = default;
};

/// What an owner has put on record in case it dies.
struct Evidence {
  /// Its end is no job's doing, unless there is a `crash`.
  bool orderly = false;
  std::optional<std::pair<JobPosition, job::Crash>> crash{};
  /// These may be long over.
  std::set<JobPosition> started{};
  std::optional<JobPosition> only_suspect{};
  /// The scope of its ProcessSocket.
  std::string host{};
};

/// A hash of slots, and an owner's field there.
using SlotEntry = std::pair<std::string, std::string>;
SlotEntry slot_entry(const Keyspace& keys, std::string_view owner, const ParkedQueue& parked_queue);

/// What one owner has in Redis.
struct Ownership {
  /// The queue of each in-flight list, by its number.
  std::map<std::int64_t, std::string> lists;
  Evidence evidence;
  std::vector<SlotEntry> slots;
};

/// What Redis says when an owner extends its life.
struct Renewal {
  /// What had become of the owner until then.
  enum class State {
    alive,
    /// Its heartbeat had run out, and nobody had acted on that.
    overdue,
    /// Another server had taken it for dead.
    recovered,
    /// It is new, or Redis has lost it.
    unknown,
  };

  /// The keys and the reply of `renew` in shared/renew.lua.
  static void add_keys(redis::Command& call, const Keyspace& keys, std::string_view owner);
  static Renewal from(const redis::Reply& reply);

  State state;
  /// How many of the owner's beats Redis has, counting this one.
  std::int64_t beats;
  /// By Redis's clock.
  Time time;
};

std::vector<std::string> all_owners(const Partition& partition);
/// Extends an owner's life in each partition.
std::vector<Renewal> renew(std::span<const Partition* const> partitions, std::string_view owner,
                           Duration timeout);

struct ExpiringOwner {
  bool operator==(const ExpiringOwner&) const = default;

  std::string identity;
  bool is_overdue;
};
/// For each partition, the owners whose heartbeat runs out within that time, by Redis's clock.
std::vector<std::vector<ExpiringOwner>> expiring_owners(
    std::span<const Partition* const> partitions, Duration within);
/// Those whose heartbeat has run out.
std::vector<std::string> overdue_owners(const Partition& partition);

Ownership read_ownership(const Partition& partition, std::string_view owner);
/// It has no payloads if it has ended meanwhile.
InFlightList read_list(const Partition& partition, std::string_view owner, std::int64_t number,
                       std::string queue);

/// Neighbouring jobs of an in-flight list, the oldest first.
struct InFlightPage {
  std::uint32_t first_index = 0;
  std::vector<std::string> payloads{};
};

/// Reads up to the job that completes a megabyte, backwards from `skipped` jobs before the
/// in-flight list's end. An in-flight list that an earlier release fetched can be of any size.
InFlightPage read_list_page(const Partition& partition, std::string_view owner, std::int64_t number,
                            std::size_t skipped);

void free_slots(const Partition& partition, std::string_view owner, const SlotEntry& entry);

/// Removes this process. Any jobs that it still holds are recovered after `delay`. Returns whether
/// it is gone.
bool leave(const Partition& partition, std::string_view owner, Duration delay);
/// Removes an overdue owner that has no jobs left, and frees its slots. Returns whether it did.
bool remove_dead_owner(const Partition& partition, std::string_view owner);

}  // namespace interlock::store

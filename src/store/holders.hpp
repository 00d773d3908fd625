#pragma once

// A holder is a server as the owner of jobs in flight. Each fetch moves jobs into a list of their
// own, a batch; a job leaves it by being marked as settled, or with the whole batch.

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/store.hpp"

namespace interlock::store {

struct Batch {
  /// Whether this is the mark that a settled job leaves.
  static bool is_settled(std::string_view payload);

  std::int64_t number = 0;
  std::string queue;
  /// The oldest first. They are views of `bytes`.
  std::vector<std::string_view> payloads;
  std::shared_ptr<const std::string> bytes;
  /// The size of a job that the fetch sent to `dead`, and marked as settled here.
  std::optional<std::int64_t> oversized{};
};

/// The command that reads a batch, and what its reply means.
redis::Command read_batch_command(const Keyspace& keys, std::string_view holder,
                                  std::int64_t number);
Batch to_batch(std::int64_t number, std::string queue, redis::Reply jobs);

struct JobPosition {
  std::int64_t batch = 0;
  std::uint32_t index = 0;
  auto operator<=>(const JobPosition&) const = default;
};

/// A job that is suspected of crashing its process, and is running alone unless that is `shared`.
struct Trial {
  JobPosition suspect;
  bool shared = false;
};

/// A hash of slots, and a holder's field there.
using SlotEntry = std::pair<std::string, std::string>;
SlotEntry slot_entry(const Keyspace& keys, std::string_view holder, const Lot& lot);

/// What one holder has in Redis.
struct Holdings {
  /// Each batch's queue, by batch number.
  std::map<std::int64_t, std::string> batches;
  /// Its last one, which may be long over.
  std::optional<Trial> trial;
  /// Whether it said that it was leaving, so that no job of its own is to blame.
  bool orderly = false;
  std::vector<SlotEntry> slots;
};

/// What Redis says when a holder extends its life.
struct Renewal {
  /// What had become of the holder until then.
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
  static void add_keys(redis::Command& call, const Keyspace& keys, std::string_view holder);
  static Renewal from(const redis::Reply& reply);

  State state;
  /// How many of the holder's beats Redis has, counting this one.
  std::int64_t beats;
  /// By Redis's clock.
  Time time;
};

std::vector<std::string> all_holders(const Partition& partition);
/// Extends a holder's life in each partition.
std::vector<Renewal> renew(std::span<const Partition* const> partitions, std::string_view holder,
                           Duration timeout);
/// Holders whose heartbeat has run out, by Redis's clock.
std::vector<std::vector<std::string>> overdue_holders(std::span<const Partition* const> partitions);
std::vector<std::string> overdue_holders(const Partition& partition);

Holdings read_holdings(const Partition& partition, std::string_view holder);
/// It has no payloads if it has ended meanwhile.
Batch read_batch(const Partition& partition, std::string_view holder, std::int64_t number,
                 std::string queue);

/// Neighbouring jobs of a batch, the oldest first.
struct BatchPage {
  std::uint32_t first_index = 0;
  std::vector<std::string> payloads{};
};

/// Reads up to the job that completes a megabyte, backwards from `skipped` jobs before the batch's
/// end. A batch that an earlier release fetched can be of any size.
BatchPage read_batch_page(const Partition& partition, std::string_view holder, std::int64_t number,
                          std::size_t skipped);
/// The indexes of the batch's jobs that are not settled.
std::vector<std::uint32_t> unsettled_indexes(const Partition& partition, std::string_view holder,
                                             std::int64_t number);

void free_slots(const Partition& partition, std::string_view holder, const SlotEntry& entry);

/// Removes this process. Any jobs that it still holds are recovered after `delay`. Returns whether
/// it is gone.
bool leave(const Partition& partition, std::string_view holder, Duration delay);
/// Removes an overdue holder that has no jobs left, and frees its slots. Returns whether it did.
bool remove_dead_holder(const Partition& partition, std::string_view holder);

}  // namespace interlock::store

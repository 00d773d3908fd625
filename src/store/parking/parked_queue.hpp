#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace interlock::store {

/// One class in one queue: the unit in which jobs are parked.
struct ParkedClass {
  /// The JSON array `[queue, class]`.
  std::string id() const;
  static std::optional<ParkedClass> from_id(std::string_view id);
  auto operator<=>(const ParkedClass&) const = default;

  std::string queue;
  std::string class_name;
  /// Of the queue, on a Cluster.
  int shard = 0;
};

/// A line of parked jobs that wait for the same thing.
struct ParkedQueue {
  static ParkedQueue paused(ParkedClass parked_class) {
    return {std::move(parked_class), "paused"};
  }
  /// For jobs that were fetched by a server without their worker, and wait for one that has it.
  static ParkedQueue forwarded(ParkedClass parked_class) {
    return {std::move(parked_class), "forwarded"};
  }
  /// `key` is the JSON text of the limit's key argument, or empty if it has none.
  static ParkedQueue limited(ParkedClass parked_class, std::string_view key);

  bool is_paused() const { return name == "paused"; }
  bool is_limited() const { return name.starts_with("limit:"); }
  auto operator<=>(const ParkedQueue&) const = default;

  ParkedClass parked_class;
  /// `paused`, `forwarded`, or `limit:` and the key.
  std::string name;
};

}  // namespace interlock::store

#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lease/phase.hpp"
#include "lease/store.hpp"
#include "support/time.hpp"

namespace interlock::lease {

/// A lease as its holder knows it.
struct Grant {
  Claim claim;
  /// Nobody else can hold it before then.
  SteadyTime deadline{};
  std::int64_t token = 0;
  /// Where it has copies. Only the obtain makes them.
  bool in_old = false;
  bool in_new = false;
};

/// Everything that the protocol touches.
struct Dependencies {
  Store& old_store;
  /// Null if there is one store.
  Store* new_store = nullptr;
  /// It may be out of date, and differ between processes.
  std::function<Phase()> phase{};
  std::function<SteadyTime()> now = steady_now;
  /// Takes a failed attempt's copy that could not be erased.
  std::function<void(Store&, const Claim&)> left_behind{};
};

/// One holder at a time over two stores, whatever phase each process believes in. Thread-safe.
///
/// Every obtain writes first and reads second, so of two rivals at least one sees the other.
/// Phase 1 writes the old store, and reads the new one only while the marker lives. Phase 2 writes
/// both. Phase 3 writes the new store, makes the marker outlast that lease, and reads the old one.
/// A copy with the caller's own UUID is no rival, so both addresses may lead to one server.
class Protocol {
 public:
  explicit Protocol(Dependencies dependencies) : around_{std::move(dependencies)} {}

  /// Leaves no copy behind unless it returns one.
  std::optional<Grant> obtain(std::string_view key, Duration ttl);
  bool renew(Grant& grant);
  bool cancel(Grant& grant);

  /// For a caller that has only the UUID.
  bool renew(const Claim& claim);
  bool cancel(std::string_view key, std::string_view uuid);

  std::optional<Copy> find(std::string_view key);
  /// Sorted.
  std::vector<std::string> keys();

  /// Takes the retirement of the old store as far as it can go now, and returns the leases that
  /// must end first. With none, it is complete. It cannot be undone.
  std::vector<std::string> retire();
  bool is_retired();

 private:
  std::optional<Grant> attempt(std::string_view key, Duration ttl);
  bool take(Grant& grant);
  bool take_in_old(Grant& grant, Phase phase);
  bool take_in_new(Grant& grant);
  bool take_after_retirement(Grant& grant) const;
  void undo(Grant& grant);

  Grant recover(const Claim& claim);
  bool rival_stays_in_old(const Claim& claim);
  std::optional<Copy> find_in_either(std::string_view key);
  void require_known_stores();
  void require_two_stores();

  bool look_for_takeover();
  template <class Operation>
  auto despite_retirement(const Operation& operation);

  Dependencies around_;
  // What this process has learnt of the retirement. Each only ever becomes true.
  std::atomic<bool> looked_for_takeover_ = false;
  std::atomic<bool> draining_ = false;
  std::atomic<bool> retired_ = false;
};

}  // namespace interlock::lease

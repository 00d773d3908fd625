#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/time.hpp>

namespace interlock::lease {

/// What the one marker in the old store says.
enum class Marker {
  none,
  /// Some lease may be in the new store alone. It lapses after the last such lease.
  moving,
  /// For good: no more leases are granted in the old store.
  draining,
  /// For good: the old store holds none, and fencing tokens come from the new one.
  retired,
};

struct MarkerState {
  Marker marker = Marker::none;
  /// Unset if it is permanent.
  std::optional<Duration> remaining = Duration::zero();
};

/// One attempt at a lease.
struct Claim {
  std::string key;
  std::string uuid;
  Duration ttl{};
};

/// A lease in one store.
struct Copy {
  std::string uuid;
  /// Unset if it has no expiry.
  std::optional<Duration> remaining;
};

/// A fencing token, and what else the store held when it was drawn.
struct Draw {
  std::int64_t token = 0;
  Marker marker = Marker::none;
  /// Only from `mark_draw_and_read`.
  std::optional<std::string> holder{};
};

/// The steps that the protocol takes on a store, each of them atomic. A step that throws
/// RedisUnavailable had no effect; after any other Error, it may have had.
class Store {
 public:
  virtual ~Store() = default;

  /// Takes the key if it is free. Returns whether it now has the claim's UUID.
  virtual bool write(const Claim& claim) = 0;
  /// Makes it last at least the claim's time to live, if it has the claim's UUID.
  virtual bool extend(const Claim& claim) = 0;
  virtual bool erase(std::string_view key, std::string_view uuid) = 0;
  virtual std::optional<Copy> read(std::string_view key) = 0;
  /// Every key that is held from the start of the call to its end, and perhaps others.
  virtual std::vector<std::string> keys() = 0;

  /// The token is above all earlier ones of this store, and at least `floor`.
  virtual Draw draw(std::int64_t floor) = 0;

  virtual MarkerState marker() = 0;
  virtual void extend_marker(Duration at_least) = 0;
  /// Moves the marker on to `draining` or `retired`.
  virtual void fix_marker(Marker marker) = 0;

  /// In the new store: the record that the old one is retired.
  virtual bool has_taken_over() = 0;
  virtual void take_over() = 0;

  /// Steps in a row, which a store may join into one round trip. No value if the key is held.
  virtual std::optional<Draw> write_and_draw(const Claim& claim);
  virtual Draw mark_draw_and_read(Duration marker_ttl, std::string_view key);
};

}  // namespace interlock::lease

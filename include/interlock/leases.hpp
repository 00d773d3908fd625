#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/errors.hpp>
#include <interlock/time.hpp>

namespace interlock {

namespace detail {
struct Access;
}

namespace lease {
class Protocol;
struct Grant;
}  // namespace lease

struct LeaseOptions {
  /// The store that leases move to. Empty means that there is one store.
  std::string new_redis_url{};
  /// Goes before each key in Redis.
  std::string prefix = "gitlab:exclusive_lease:";
};

/// How to wait for a lease that is held. By default there is one attempt.
struct LeaseWait {
  int retries = 0;
  /// The pause after each failed attempt, counted from 1. Unset means 10 ms.
  std::function<Duration(int attempt)> pause{};
  /// Ends the waiting early.
  std::stop_token stop{};
};

/// A lease as Redis has it, whoever holds it.
struct LeaseInfo {
  std::string key;
  std::string uuid;
  /// Unset if another client wrote the key without an expiry.
  std::optional<Duration> remaining{};
  /// By the holder's clock. Unset if the holder is not Interlock.
  std::optional<Time> obtained_at{};
};

/// A lease that this process obtained. It lasts until it is cancelled or lapses, whatever becomes
/// of this object. Not thread-safe.
class Lease {
 public:
  Lease(Lease&&) noexcept;
  Lease& operator=(Lease&&) noexcept;
  ~Lease();

  const std::string& key() const;
  const std::string& uuid() const;
  /// Greater than that of every earlier holder of the key. A resource that remembers the highest
  /// token that it has seen can refuse a holder that stalled.
  std::int64_t fencing_token() const;
  Duration ttl() const;

  /// Nobody else can hold the lease before then.
  std::chrono::steady_clock::time_point deadline() const;
  bool held() const { return std::chrono::steady_clock::now() < deadline(); }

  /// Makes it last for its time to live from now. False means that it is lost for good. After an
  /// exception, the earlier deadline stands.
  bool renew();
  /// False if it had lapsed.
  bool cancel();

 private:
  friend class Leases;

  Lease(std::shared_ptr<lease::Protocol> protocol, lease::Grant grant);

  std::shared_ptr<lease::Protocol> protocol_;
  std::unique_ptr<lease::Grant> grant_;
};

/// Renews a lease in the background, and cancels it when destroyed. Thread-safe.
class LeaseGuard {
 public:
  explicit LeaseGuard(Lease lease);
  LeaseGuard(LeaseGuard&&) noexcept;
  LeaseGuard& operator=(LeaseGuard&&) noexcept;
  ~LeaseGuard();

  const std::string& key() const;
  const std::string& uuid() const;
  std::int64_t fencing_token() const;

  /// Fires when a renewal finds the lease gone, or when none has succeeded and only a tenth of the
  /// time to live is left. Its callbacks must not destroy the guard.
  std::stop_token stop_token() const;
  /// Also reads the clock, so it is right even in a process that has only just thawed.
  bool lost() const;
  /// Nobody else can hold the lease before then.
  std::chrono::steady_clock::time_point deadline() const;

 private:
  class Keeper;
  std::unique_ptr<Keeper> keeper_;
};

/// Exclusive leases on names. Thread-safe; copies share connections, which open on first use.
///
/// That a lease is held or lost is a return value. A call throws RedisError or OutcomeUnknown if it
/// cannot tell, and ConfigError if leases have moved to a store that this process does not know.
class Leases {
 public:
  explicit Leases(std::string_view redis_url, const LeaseOptions& options = {});

  /// No value if it is held, even by the caller: a lease is not re-entrant.
  std::optional<Lease> obtain(std::string_view key, Duration ttl, const LeaseWait& wait = {}) const;
  /// The same, for as long as the guard lives.
  std::optional<LeaseGuard> hold(std::string_view key, Duration ttl = std::chrono::minutes{1},
                                 const LeaseWait& wait = {}) const;
  /// True at most once in each `period / count`, over all processes.
  bool throttle(std::string_view key, Duration period, int count = 1) const;

  /// For a lease that another process obtained. Without `ttl`, it gets the one that it began with.
  /// A renewal never shortens a lease.
  bool renew(std::string_view key, std::string_view uuid,
             std::optional<Duration> ttl = std::nullopt) const;
  bool cancel(std::string_view key, std::string_view uuid) const;

  /// These see a lease in whichever store holds it.
  std::optional<LeaseInfo> find(std::string_view key) const;
  bool exists(std::string_view key) const { return find(key).has_value(); }
  std::optional<std::string> holder(std::string_view key) const;
  std::optional<Duration> remaining(std::string_view key) const;
  /// Sorted by key. It scans the stores, so it is for operators and not for each job.
  std::vector<LeaseInfo> list() const;

 private:
  friend struct detail::Access;

  explicit Leases(std::shared_ptr<lease::Protocol> protocol) : protocol_{std::move(protocol)} {}

  std::shared_ptr<lease::Protocol> protocol_;
};

}  // namespace interlock

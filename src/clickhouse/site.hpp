#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <interlock/clickhouse.hpp>
#include <interlock/leases.hpp>
#include <interlock/postgres.hpp>

#include "clickhouse/client/topology.hpp"
#include "clickhouse/registry.hpp"
#include "redis/database.hpp"
#include "support/spelling.hpp"

namespace interlock::clickhouse {

/// While somebody holds this lease, writers are parked.
inline constexpr std::string_view pause_lease = "click_house:migrations";
/// While this hash exists, they stay parked without it. It names a migration for each database.
inline constexpr std::string_view half_applied_key = "interlock:clickhouse:half_applied";

/// The services that the module works with, and its options. Thread-safe.
struct Site {
  Site(Options all_options, std::string_view redis_url, const LeaseOptions& lease_options);

  /// These two throw ConfigError if the service is not configured.
  const Client& clickhouse() const;
  std::shared_ptr<postgres::Connection> postgres() const;
  /// What the URL led to within the last minute.
  Topology topology() const;

  /// A writer asks after it has registered. A migration takes its lease before it looks for
  /// writers, so at least one of the two sees the other. Whenever Redis may have forgotten a
  /// half-applied migration, it asks ClickHouse too.
  bool is_paused();
  /// Whether parked writers should stay so. It never waits for ClickHouse.
  bool keeps_writers_parked();
  /// Why writers are parked, and what to do about it, as far as Redis knows.
  std::optional<std::string> explain_pause();
  /// By Redis, or else by ClickHouse's history.
  std::optional<std::string> half_applied();

  /// A random name, which changes when Redis loses its data. The first makes one if there is none.
  std::string redis_id();
  std::optional<std::string> find_redis_id();

  const Options options;
  redis::Database redis;
  /// With this host's name, since `localhost` means something else on each.
  const std::string redis_address;
  const Leases leases;
  Registry registry;

 private:
  std::optional<std::string> marked_half_applied();
  bool is_paused_in_redis();
  bool is_paused_by_history();

  std::optional<Client> clickhouse_;
  std::optional<postgres::Pool> postgres_;
  mutable std::mutex topology_mutex_;
  mutable std::optional<Topology> topology_;
  mutable SteadyTime topology_expiry_;

  std::mutex history_mutex_;
  /// Until then the history need not be read again, unless Redis has another id or shows a pause.
  SteadyTime history_expiry_;
  std::string redis_id_at_history_;
  std::atomic<bool> has_seen_pause_ = false;
  /// Writers that the history has turned away stay parked until then, even without a mark.
  std::atomic<SteadyTime> parked_until_{};
};

/// Throws ConfigError for options that cannot work.
void check_options(const Options& options);

/// The classes with `writes_to_clickhouse`.
Names writers_among(const Workers& workers);

void note(const Observer& observer, std::string_view message);

}  // namespace interlock::clickhouse

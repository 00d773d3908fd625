#pragma once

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
  /// writers, so at least one of the two sees the other.
  bool is_paused();
  /// Why writers are parked, and what to do about it.
  std::optional<std::string> explain_pause();
  std::optional<std::string> half_applied();

  const Options options;
  redis::Database redis;
  const Leases leases;
  Registry registry;

 private:
  std::optional<Client> clickhouse_;
  std::optional<postgres::Pool> postgres_;
  mutable std::mutex topology_mutex_;
  mutable std::optional<Topology> topology_;
  mutable SteadyTime topology_expiry_;
};

/// Throws ConfigError for options that cannot work.
void check_options(const Options& options);

/// The classes with `writes_to_clickhouse`.
Names writers_among(const Workers& workers);

void note(const Observer& observer, std::string_view message);

}  // namespace interlock::clickhouse

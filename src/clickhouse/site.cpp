#include "clickhouse/site.hpp"

#include <fmt/format.h>

#include "clickhouse/sync/sync_options.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {

Site::Site(Options all_options, std::string_view redis_url, const LeaseOptions& lease_options)
    : options{std::move(all_options)},
      redis{redis_url},
      leases{redis_url, lease_options},
      registry{redis, options.lease_ttl} {
  check_options(options);
  if (!options.url.empty()) clickhouse_.emplace(options.url);
  if (!options.database_url.empty()) postgres_.emplace(options.database_url);
}

const Client& Site::clickhouse() const {
  if (clickhouse_) return *clickhouse_;
  throw ConfigError{"set CLICKHOUSE_URL, such as http://localhost:8123/database"};
}

std::shared_ptr<postgres::Connection> Site::postgres() const {
  if (postgres_) return postgres_->take();
  throw ConfigError{"a sync reads from PostgreSQL, so set DATABASE_URL"};
}

Topology Site::topology() const {
  const std::lock_guard lock{topology_mutex_};
  if (!topology_ || steady_now() >= topology_expiry_) {
    topology_ = Topology::discover(clickhouse(), options.cluster);
    topology_expiry_ = steady_now() + std::chrono::minutes{1};
  }
  return *topology_;
}

// In this order, because a migrator writes the key before it can lose the lease.
bool Site::is_paused() {
  return leases.exists(pause_lease) || half_applied();
}

std::optional<std::string> Site::half_applied() {
  const redis::Reply reply = redis.call(redis::Command{"HVALS", half_applied_key});
  return reply.elements.empty() ? std::nullopt : std::optional{reply.elements.front().text};
}

std::optional<std::string> Site::explain_pause() {
  const bool is_held = leases.exists(pause_lease);
  const std::optional<std::string> migration = half_applied();
  if (is_held) {
    return fmt::format("ClickHouse writers are parked while {} holds the lease {}",
                       migration ? "the migration " + *migration : "a migration or a rebuild",
                       pause_lease);
  }
  if (!migration) return std::nullopt;
  return fmt::format(
      "ClickHouse writers stay parked, because the migration {} is half applied; go on with "
      "`interlock clickhouse {}`, or abandon it with `interlock clickhouse migrate --abandon`",
      *migration, migration->ends_with(".down.sql") ? "rollback" : "migrate");
}

void check_options(const Options& options) {
  const auto require = [](bool holds, std::string_view owner, std::string_view rule) {
    if (!holds) throw ConfigError{fmt::format("{}: {}", printable(owner), rule)};
  };
  require(options.lease_ttl >= std::chrono::seconds{1}, "clickhouse",
          "lease_ttl must be at least 1s");
  for (const auto& [name, sync] : options.syncs) check_sync_options(name, sync);
  for (const auto& [name, view] : options.views) {
    require_name("a view's name", name);
    require(view.batch_size >= 1, "the view " + name, "batch_size must be at least 1");
  }
}

Names writers_among(const Workers& workers) {
  Names writers;
  for (const auto& [name, worker] : workers.definitions()) {
    if (worker.options.writes_to_clickhouse) writers.insert(name);
  }
  return writers;
}

void note(const Observer& observer, std::string_view message) {
  if (observer.note) observer.note(message);
}

}  // namespace interlock::clickhouse

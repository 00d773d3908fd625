#include "clickhouse/site.hpp"

#include <fmt/format.h>

#include "clickhouse/migrate/half_applied.hpp"
#include "clickhouse/sync/sync_options.hpp"
#include "redis/address.hpp"
#include "support/host.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view redis_id_key = "interlock:clickhouse:redis_id";

std::string address_of(std::string_view redis_url) {
  const redis::Location location = redis::Location::parse(redis_url);
  return fmt::format("{}/{} as seen from {}", location.describe(), location.servers[0].database,
                     host_name());
}

}  // namespace

Site::Site(Options all_options, std::string_view redis_url, const LeaseOptions& lease_options)
    : options{std::move(all_options)},
      redis{redis_url},
      redis_address{address_of(redis_url)},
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
    topology_expiry_ = steady_now() + 1min;
  }
  return *topology_;
}

bool Site::is_paused() {
  return is_paused_in_redis() || (clickhouse_ && is_paused_by_history());
}

bool Site::keeps_writers_parked() {
  return is_paused_in_redis() || steady_now() < parked_until_.load();
}

// In this order, because a migrator writes the key before it can lose the lease.
bool Site::is_paused_in_redis() {
  const bool is_paused = leases.exists(pause_lease) || marked_half_applied();
  if (is_paused) has_seen_pause_ = true;
  return is_paused;
}

// A Redis that comes back from an old snapshot keeps its id, so the end of any pause is suspect.
bool Site::is_paused_by_history() {
  const std::string id = redis_id();
  std::unique_lock lock{history_mutex_};
  if (has_seen_pause_.exchange(false)) redis_id_at_history_.clear();
  const bool is_suspect = id != redis_id_at_history_;
  if (!is_suspect && steady_now() < history_expiry_) return false;
  history_expiry_ = steady_now() + options.lease_ttl;
  // A routine reading holds up only the writer that makes it.
  lock.unlock();

  bool is_half_applied = false;
  try {
    is_half_applied = restore_half_applied(*this).has_value();
  } catch (const Refused&) {
    // ignored: ClickHouse will not tell, so Redis has the only word.
  } catch (const ConfigError&) {
    // ignored: nothing can have been migrated on a server that the client does not support.
  } catch (const Error&) {
    if (is_suspect) {
      parked_until_ = steady_now() + 1s;
      throw;
    }
  }
  if (is_half_applied) parked_until_ = steady_now() + 1s;
  lock.lock();
  redis_id_at_history_ = is_half_applied ? "" : id;
  return is_half_applied;
}

std::optional<std::string> Site::half_applied() {
  std::optional<std::string> marked = marked_half_applied();
  return marked || !clickhouse_ ? marked : restore_half_applied(*this);
}

std::optional<std::string> Site::marked_half_applied() {
  const redis::Reply reply = redis.call(redis::Command{"HVALS", half_applied_key});
  return reply.elements.empty() ? std::nullopt : std::optional{reply.elements.front().text};
}

std::optional<std::string> Site::explain_pause() {
  const bool is_held = leases.exists(pause_lease);
  const std::optional<std::string> migration = marked_half_applied();
  if (is_held) {
    return fmt::format("ClickHouse writers are parked while {} holds the lease {}",
                       migration ? "the migration " + *migration : "a migration or a rebuild",
                       pause_lease);
  }
  if (!migration) return std::nullopt;
  return fmt::format(
      "ClickHouse writers stay parked, because the migration {} is half applied; go on with "
      "`interlock clickhouse {}`, or abandon it with `interlock clickhouse migrate --abandon`",
      *migration, is_rollback(*migration) ? "rollback" : "migrate");
}

std::string Site::redis_id() {
  if (std::optional<std::string> id = find_redis_id()) return std::move(*id);
  const std::string made = random_hex(12);
  redis.call(redis::Command{"SET", redis_id_key, made, "NX"});
  return find_redis_id().value_or(made);
}

std::optional<std::string> Site::find_redis_id() {
  std::string id = redis.call(redis::Command{"GET", redis_id_key}).text;
  return id.empty() ? std::nullopt : std::optional{std::move(id)};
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
  for (const std::string& name : workers.names()) {
    if (workers.find(name)->options.writes_to_clickhouse) writers.insert(name);
  }
  return writers;
}

void note(const Observer& observer, std::string_view message) {
  if (observer.note) observer.note(message);
}

}  // namespace interlock::clickhouse

#pragma once

// What the rig and the servers both know of the application under load.

#include <random>
#include <string>

#include <interlock/cells.hpp>
#include <interlock/clickhouse.hpp>

namespace interlock::soak {

using Random = std::mt19937_64;

/// From 0 up to, but not including, `bound`.
inline std::size_t below(std::size_t bound, Random& random) {
  return random() % bound;
}

inline Duration up_to(Duration bound, Random& random) {
  return Duration{below(bound.count(), random)};
}

inline constexpr Duration heartbeat_timeout = std::chrono::seconds{2};
inline constexpr Duration redis_timeout = std::chrono::seconds{2};

/// Where the services are. The servers get these in their environment.
struct Addresses {
  static Addresses from_environment();
  std::map<std::string, std::string> as_environment() const;

  std::string redis;
  std::string lease_redis;
  std::string database;
  std::string clickhouse;
  std::string topology;
};

/// PostgreSQL's `sales` are synced into ClickHouse's, which this view copies to `sales_copy`.
inline constexpr const char* sales_view = "sales_mv";
clickhouse::Options clickhouse_options(const Addresses& addresses);

cells::CellOptions cell_options(std::int64_t id, const Addresses& addresses);
/// Tries one change to the forge's groups or emails, among names that every cell wants just now.
/// Returns the wait before the next.
Duration change_forge(const cells::Cell& cell, const postgres::Pool& pool, Random& random);

}  // namespace interlock::soak

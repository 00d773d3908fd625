#include "soak/application.hpp"

#include <array>
#include <cstdlib>

#include <fmt/format.h>

#include "forge.hpp"
#include "support/time.hpp"

namespace interlock::soak {
namespace {

using namespace std::chrono_literals;

constexpr std::array variables{std::pair{"REDIS_URL", &Addresses::redis},
                               std::pair{"LEASE_REDIS_URL", &Addresses::lease_redis},
                               std::pair{"DATABASE_URL", &Addresses::database},
                               std::pair{"CLICKHOUSE_URL", &Addresses::clickhouse},
                               std::pair{"TOPOLOGY_ADDRESS", &Addresses::topology}};

void make_change(const cells::Cell& cell, postgres::Connection& database, Random& random) {
  // Redirects keep old names taken, so the names in demand move on with time.
  const auto name = [&] {
    return fmt::format("n{}", steady_now().time_since_epoch() / 1s + below(4, random));
  };
  const auto child = [&] { return fmt::format("{}/c{}", name(), below(3, random)); };
  forge::Forge forge{cell, database};
  switch (below(8, random)) {
    case 0:
      return forge.create_group(name());
    case 1:
    case 2:
    case 3:
      return forge.create_group(child());
    case 4:
      return forge.move_group(name(), name());
    case 5:
      return forge.move_group(child(), child());
    case 6:
      return forge.add_email(static_cast<int>(below(1000, random)), name() + "@example.com");
    default:
      cells::Transaction save{cell, database};
      save.delete_all("Email", "email = $1", name() + "@example.com");
      save.commit();
  }
}

}  // namespace

Addresses Addresses::from_environment() {
  Addresses addresses;
  for (const auto& [name, member] : variables) {
    const char* value = std::getenv(name);
    if (value == nullptr) throw ConfigError{fmt::format("{} is not set", name)};
    addresses.*member = value;
  }
  return addresses;
}

std::map<std::string, std::string> Addresses::as_environment() const {
  std::map<std::string, std::string> environment;
  for (const auto& [name, member] : variables) environment[name] = this->*member;
  return environment;
}

clickhouse::Options clickhouse_options(const Addresses& addresses) {
  return {.url = addresses.clickhouse,
          .database_url = addresses.database,
          .wait = 10s,
          .lease_ttl = 2s,
          .syncs = {{"sales",
                     {.events = "sale_events",
                      .table = "sales",
                      .workers = 2,
                      .batch_size = 100,
                      .cron = "*/2 * * * * *"}}},
          .views = {{sales_view, {.key = "id", .every = 1s, .batch_size = 20'000}}}};
}

// Reconciliation is off, because it would repair what the saves and their jobs got wrong.
cells::CellOptions cell_options(std::int64_t id, const Addresses& addresses) {
  return {.id = id,
          .topology = addresses.topology,
          .database_url = addresses.database,
          .claims = forge::claims(),
          .timeout = 1s,
          .lease_timeout = 1s,
          .reconcile = std::nullopt};
}

Duration change_forge(const cells::Cell& cell, const postgres::Pool& pool, Random& random) {
  try {
    make_change(cell, *pool.take(), random);
  } catch (const Error&) {
    // ignored: many changes are refused, and the claims are judged by what was committed.
  }
  return up_to(200ms, random);
}

}  // namespace interlock::soak

#include "soak/rig/cells.hpp"

#include "forge.hpp"
#include "soak/checks/checks.hpp"
#include "support/eventually.hpp"

namespace interlock::soak {
namespace {

using namespace std::chrono_literals;

/// What the forge claims, said again without the module's help.
constexpr const char* claimable_values = R"sql(
SELECT lower(path), 1, $1::bigint, namespace_id FROM routes WHERE path NOT LIKE '%/%'
UNION ALL SELECT lower(path), 3, $1, namespace_id FROM redirect_routes
UNION ALL SELECT lower(email), 5, $1, user_id FROM emails
)sql";

void append(std::vector<CellValue>& values, const postgres::Result& rows) {
  for (const postgres::Row row : rows) {
    values.push_back({row.text(0), row.integer(1), row.integer(2), row.integer(3)});
  }
}

}  // namespace

Cells::Cells(const test::PostgresServer& postgres)
    : postgres_{postgres},
      service_{{.database_url = postgres.create_database("topology"),
                .cells = {{1, "one.example"}, {2, "two.example"}},
                .listen = {.port = 0},
                .metrics = std::nullopt,
                .log = {.level = LogLevel::off}}} {}

void Cells::begin(const Addresses& first, std::uint64_t seed) {
  cells_ = {first, first};
  Addresses& rival = cells_[1];
  rival.redis = rival_redis_.url();
  rival.database = postgres_.create_database("rival");
  for (int id = 1; const Addresses& each : cells_) {
    postgres::Connection database{each.database};
    forge::Forge{cells::Cell{cell_options(id++, each)}, database}.install();
  }

  const cells::Cell cell{cell_options(2, rival)};
  Workers workers;
  cell.add_to(workers);
  postgres::add_relay(workers, {rival.database});
  rival_server_.emplace(std::move(workers), ServerOptions{.redis_url = rival.redis,
                                                          .concurrency = 2,
                                                          .log = {.level = LogLevel::off},
                                                          .listen = std::nullopt});
  rival_load_.emplace(
      "rival cell", [cell, pool = postgres::Pool{rival.database}, random = Random{seed}]() mutable {
        return change_forge(cell, pool, random) / 2;
      });
}

Claims Cells::read_claims() const {
  Claims claims;
  for (int id = 1; const Addresses& each : cells_) {
    append(claims.rows, postgres::Connection{each.database}.query(claimable_values, id++));
  }
  postgres::Connection ledger{postgres_.url("topology")};
  append(claims.claimed,
         ledger.query("SELECT bucket_value, bucket_type, cell_id, subject_id FROM claims"));
  claims.open_leases = ledger.query("SELECT count(*) FROM claim_leases")[0].integer(0);
  return claims;
}

Claims Cells::await_convergence() const {
  Claims claims;
  std::ignore = test::eventually([&] {
    claims = read_claims();
    if (check_claims(claims).passed()) return true;
    // Cron would enqueue these within a minute.
    for (const Addresses& each : cells_) {
      Client{each.redis}.enqueue(Job{.class_name = "Cells::LeaseRecoveryWorker", .queue = "cells"});
    }
    std::this_thread::sleep_for(500ms);
    return false;
  });
  return claims;
}

}  // namespace interlock::soak

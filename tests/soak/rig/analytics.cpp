#include "soak/rig/analytics.hpp"

#include <fmt/format.h>

#include "soak/checks/checks.hpp"
#include "soak/rig/await.hpp"
#include "support/waiting.hpp"

namespace interlock::soak {
namespace {

using namespace std::chrono_literals;

constexpr std::array schema{
    "CREATE TABLE sales (id Int64) ENGINE = MergeTree ORDER BY id "
    "SETTINGS non_replicated_deduplication_window = 1000",
    "CREATE TABLE sales_copy (id Int64) ENGINE = MergeTree ORDER BY id "
    "SETTINGS non_replicated_deduplication_window = 1000",
    "CREATE MATERIALIZED VIEW sales_mv TO sales_copy AS SELECT id FROM sales",
    "CREATE TABLE visits (id UInt32) ENGINE = Memory",
    "CREATE TABLE marks (version UInt32, at DateTime64(6)) ENGINE = MergeTree ORDER BY version"};

/// ClickHouse itself notes when it begins and ends. Each statement can be repeated.
constexpr const char* migration = R"sql(
INSERT INTO marks SELECT {0} + sleep(0.1), now64(6);
ALTER TABLE marks MODIFY COMMENT 'version {0}';
INSERT INTO marks SELECT {0}, now64(6);
)sql";

clickhouse::Options with_folder(clickhouse::Options options, const test::Folder& folder) {
  options.migrations = folder.path();
  return options;
}

std::vector<std::int64_t> ids_in(const auto& rows) {
  std::vector<std::int64_t> ids;
  for (const auto& row : rows) ids.push_back(row.integer(0));
  return ids;
}

}  // namespace

std::string ClickHouseServer::url() const {
  return fmt::format("http://127.0.0.1:{}/soak", port_.number());
}

void ClickHouseServer::start() {
  program_.emplace(ChildOptions{.argv = {INTERLOCK_SOURCE_DIR "/scripts/private-clickhouse",
                                         folder_ / "data", std::to_string(port_.number())}});
  const clickhouse::Client client{fmt::format("http://127.0.0.1:{}", port_.number())};
  insist("ClickHouse answers", [&] {
    if (!program_->running()) throw Stuck{"ClickHouse did not start: " + program_->errors()};
    client.execute({"CREATE DATABASE IF NOT EXISTS soak"});
  });
}

Analytics::Analytics(const Addresses& addresses)
    : addresses_{addresses},
      clickhouse_{addresses.clickhouse},
      warehouse_{with_folder(clickhouse_options(addresses), migrations_),
                 addresses.redis,
                 {.new_redis_url = addresses.lease_redis}},
      jobs_{addresses.redis},
      clock_offset_{wall_now().time_since_epoch() - steady_now().time_since_epoch()} {
  for (const char* statement : schema) clickhouse_.execute({statement});
  postgres::Connection{addresses.database}.script(
      "CREATE TABLE sales (id bigserial PRIMARY KEY); CREATE TABLE sale_events (id bigint);"
      "COMMENT ON TABLE sale_events IS 'interlock:events'");
  // It makes the sync's own tables, which the audit reads.
  warehouse_.sync("sales");
}

void Analytics::begin() {
  thread_ = std::jthread{[this](const std::stop_token& stop) { work(stop); }};
}

void Analytics::work(const std::stop_token& stop) {
  // A rebuild is seen through, because a new migration would make it start again.
  const auto persevere = [&](const auto& stage) {
    while (sleep_unless_stopped(stop, 300ms)) {
      try {
        return stage();
      } catch (const Error& cause) {
        fmt::print(stderr, "{:24}ClickHouse: {}\n", "", cause.what());
      }
    }
  };
  do {
    persevere([&] { migrate(); });
    persevere([&] { audit(); });
    persevere([&] { rebuild(stop); });
    persevere([&] { audit(); });
  } while (sleep_unless_stopped(stop, 2s));
}

void Analytics::migrate() {
  if (std::exchange(last_is_applied_, false)) {
    ++version_;
    migrations_.write(fmt::format("{}_step.up.sql", version_), fmt::format(migration, version_));
  }
  clickhouse::MigrateOptions options;
  for (const auto& each : warehouse_.status().migrations) {
    if (each.state == "unknown")
      options.assume = clickhouse::MigrateOptions::Assumption::not_applied;
  }
  warehouse_.migrate(options);
  last_is_applied_ = true;
}

// A server does it, so that the servers' faults hit it. Each job goes on where the last one died.
void Analytics::rebuild(const std::stop_token& stop) {
  for (;;) {
    const std::optional<Time> finished = warehouse_.status().views.at(0).finished_at;
    if (finished && std::exchange(last_rebuild_, finished) != finished) break;
    jobs_.enqueue(make_job("ClickHouse::RebuildMaterializedViewCronWorker", sales_view)
                      .apply({.queue = "clickhouse", .retry = false}));
    if (!sleep_unless_stopped(stop, 700ms)) return;
  }
  ++rebuilds_;
}

bool Analytics::audit() {
  postgres::Connection database{addresses_.database};
  const auto due = ids_in(database.query(
      "SELECT id FROM sales WHERE NOT EXISTS (SELECT FROM interlock_clickhouse_batches) "
      "EXCEPT SELECT id FROM sale_events"));
  std::size_t committed = 0;
  for (const std::string table : {"sales", "sales_copy"}) {
    auto found = ids_in(clickhouse_.select({"SELECT id FROM " + table}));
    auto all = ids_in(database.query("SELECT id FROM sales"));
    committed = all.size();
    audits_.push_back(audit_rows(table, due, std::move(found), std::move(all)));
  }
  return due.size() == committed;
}

void Analytics::finish(Evidence& evidence) {
  await("the view has been rebuilt", [&] { return rebuilds_ > 0; });
  thread_ = {};
  if (!last_is_applied_) insist("the last migration is applied", [&] { migrate(); });
  await("the sync has sent every row", [&] {
    std::this_thread::sleep_for(200ms);
    return audit();
  });
  evidence.audits = audits_;
  const auto moment = [&](std::int64_t wall) { return SteadyTime{Duration{wall} - clock_offset_}; };
  for (const clickhouse::Row& row :
       clickhouse_.select({"SELECT toUnixTimestamp64Nano(min(at)), toUnixTimestamp64Nano(max(at)) "
                           "FROM marks GROUP BY version"})) {
    evidence.migrations.push_back({moment(row.integer(0)), moment(row.integer(1))});
  }
}

}  // namespace interlock::soak

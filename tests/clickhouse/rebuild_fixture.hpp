#pragma once

#include <fmt/format.h>

#include "clickhouse/fixture.hpp"

namespace interlock::test::rebuilds {

struct Target {
  const char* definition;
  const char* query;
  /// Gives what `SELECT count(), sum(n)` gives for the source.
  const char* totals;
};

inline constexpr Target summing{
    "(kind UInt8, rows UInt64, n UInt64) ENGINE = SummingMergeTree ORDER BY kind",
    "SELECT kind, count() AS rows, sum(n) AS n FROM events GROUP BY kind",
    "sum(rows), sum(n) FROM target"};
inline constexpr Target plain{"(id UInt64, n UInt64) ENGINE = MergeTree ORDER BY id",
                              "SELECT e.id AS id, twice / 2 AS n FROM events AS e",
                              "count(), sum(n) FROM target"};
inline constexpr Target aggregating{
    "(kind UInt8, rows AggregateFunction(count), n SimpleAggregateFunction(sum, UInt64)) ENGINE = "
    "AggregatingMergeTree ORDER BY kind",
    "WITH seen AS (SELECT * FROM events) SELECT kind, countState() AS rows, sum(n) AS n FROM seen "
    "GROUP BY kind",
    "countMerge(rows), sum(n) FROM target"};
inline constexpr Target replacing{
    "(id UInt64, n UInt64) ENGINE = ReplacingMergeTree(n) ORDER BY id",
    "SELECT id, max(events.n) AS n FROM events GROUP BY id", "count(), sum(n) FROM target FINAL"};

inline constexpr const char* windows =
    "ALTER TABLE events MODIFY SETTING non_replicated_deduplication_window = 100;"
    "ALTER TABLE target MODIFY SETTING non_replicated_deduplication_window = 100";

template <class Base>
class RebuildOf : public Base {
 protected:
  RebuildOf() {
    this->sql(
        "CREATE TABLE events (id UInt64, kind UInt8, n UInt32, twice UInt64 MATERIALIZED 2 * n) "
        "ENGINE = MergeTree PARTITION BY kind % 2 ORDER BY id;"
        "INSERT INTO events SELECT number * 1000, number % 5, 3 FROM numbers(3000)");
    this->settings.views["mv"] = {.key = "id", .batch_size = 1000};
  }

  /// The view comes after the rows, so its target lacks them.
  void create(const Target& kind) {
    target = kind;
    this->sql(
        fmt::format("DROP VIEW IF EXISTS mv; CREATE OR REPLACE TABLE target {};"
                    "CREATE MATERIALIZED VIEW mv TO target AS {}",
                    kind.definition, kind.query));
  }
  void create_replacing_source(std::string_view engine) {
    this->sql(fmt::format(
        "DROP VIEW IF EXISTS mv; CREATE OR REPLACE TABLE events (id UInt64, kind UInt8, n UInt32, "
        "deleted UInt8) ENGINE = {} ORDER BY id;"
        "INSERT INTO events SELECT number, number % 5, 3, 0 FROM numbers(2000)",
        engine));
  }
  /// Its id is below most of those that are there.
  void insert_late_row(std::int64_t number) {
    this->sql(fmt::format("INSERT INTO events VALUES ({}, {}, 5)", number * 2 + 1, number % 5));
  }
  void expect_exact() {
    EXPECT_EQ(this->value(std::string{"SELECT "} + target.totals),
              this->value("SELECT count(), sum(n) FROM events"));
    EXPECT_THAT(this->select("SHOW TABLES LIKE 'interlock_rebuild%'"), ::testing::IsEmpty());
  }

  /// Leaves a rebuild under way.
  void begin(const clickhouse::RebuildOptions& request = {.time_budget = Duration{}}) {
    ASSERT_EQ(this->warehouse().rebuild("mv", request).status,
              clickhouse::RebuildResult::Kind::over_time);
  }

  Target target{};
};

using Rebuild = RebuildOf<ClickHouseTest>;
using RebuildUnderKills = RebuildOf<PrivateClickHouseTest>;

class RebuildBesideAStranger : public RebuildUnderKills {
 protected:
  /// Runs `interfere` after each of the first `times` statements that hold `moment`.
  Ran rebuild_with(const char* moment, int times, const std::function<void()>& interfere) {
    Proxy between{database.port()};
    between.delay_reply_to(moment);
    ChildOptions child = command({"clickhouse", "rebuild", "mv"});
    child.environment["CLICKHOUSE_URL"] = database.url_through(between);
    Program rebuild{child};
    while (times > 0 && eventually([&] { return between.is_delaying() || !rebuild.running(); }) &&
           rebuild.running()) {
      interfere();
      if (--times > 0) between.delay_reply_to(moment);
      between.end_delay();
    }
    const int code = rebuild.wait().code.value_or(-1);
    return {code, rebuild.errors()};
  }
  void insert() { insert_late_row(next_++); }

 private:
  std::int64_t next_ = 0;
};

}  // namespace interlock::test::rebuilds

#pragma once

#include <fmt/format.h>

#include "clickhouse/fixture.hpp"

namespace interlock::test {

inline constexpr const char* window = " SETTINGS non_replicated_deduplication_window = 1000";

/// The sync `builds`, into a table with a summing view behind it.
template <class Base>
class SyncOf : public Base {
 protected:
  SyncOf() {
    this->pg().script(
        "CREATE TABLE builds (id bigint PRIMARY KEY, project int, seconds int);"
        "CREATE TABLE build_events (build_id bigint, processed boolean DEFAULT false)");
    this->mark_as_events("build_events");
    this->sql(fmt::format(
        "CREATE TABLE builds (id UInt64, project UInt8, seconds UInt32, CONSTRAINT sane CHECK "
        "seconds < 1000000) ENGINE = MergeTree ORDER BY id {0};"
        "CREATE TABLE totals (project UInt8, builds UInt64) ENGINE = SummingMergeTree ORDER BY "
        "project {0};"
        "CREATE MATERIALIZED VIEW totals_mv TO totals AS SELECT project, count() AS builds FROM "
        "builds "
        "GROUP BY project",
        window));
    const char* query = "SELECT builds.* FROM events JOIN builds ON id = build_id";
    this->settings.syncs["builds"] = {
        .events = "build_events", .query = query, .table = "builds", .batch_size = 100};
    this->project.write(
        "interlock.yml",
        fmt::format("clickhouse:\n  syncs:\n    builds: {{events: build_events, table: "
                    "builds, batch_size: 100, query: {}}}\n",
                    query));
  }

  void finish_builds(int count) {
    this->pg().query(
        "WITH made AS (INSERT INTO builds SELECT id, id % 7, 1 FROM generate_series($1::int + 1, "
        "$2::int) AS id RETURNING id) INSERT INTO build_events SELECT id FROM made",
        builds, builds + count);
    builds += count;
  }

  void expect_each_build_once() {
    EXPECT_EQ(
        this->value("SELECT count(), uniqExact(id), (SELECT sum(builds) FROM totals) FROM builds"),
        fmt::format("{0}|{0}|{0}", builds));
    EXPECT_THAT(rows(this->pg(),
                     "SELECT (SELECT count(*) FROM build_events), count(*) FROM "
                     "interlock_clickhouse_batches"),
                ::testing::ElementsAre("0|0"));
  }

  int builds = 0;
};

}  // namespace interlock::test

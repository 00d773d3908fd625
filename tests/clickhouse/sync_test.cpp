// Syncs from PostgreSQL, alone and beside rebuilds.

#include <fmt/format.h>

#include "clickhouse/fixture.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* window = " SETTINGS non_replicated_deduplication_window = 1000";

template <class Base>
class SyncOf : public Base {
 protected:
  SyncOf() {
    this->pg().script(
        "CREATE TABLE builds (id bigint PRIMARY KEY, project int, seconds int);"
        "CREATE TABLE build_events (build_id bigint, processed boolean DEFAULT false)");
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
                ElementsAre("0|0"));
  }

  int builds = 0;
};

using Sync = SyncOf<ClickHouseTest>;
using SyncUnderKills = SyncOf<PrivateClickHouseTest>;

TEST_F(Sync, FansOutFromCronAndCatchesLateCommits) {
  postgres::Connection slow{settings.database_url};
  slow.script("BEGIN; INSERT INTO builds VALUES (1, 1, 1); INSERT INTO build_events VALUES (1)");
  builds = 1;
  finish_builds(450);
  pg().script("INSERT INTO build_events VALUES (2, true)");
  settings.syncs["builds"].workers = 3;
  settings.syncs["builds"].cron = "* * * * * *";
  start_with_module();
  ASSERT_EVENTUALLY(value("SELECT count() FROM builds") == "450");
  slow.script("COMMIT");
  ASSERT_EVENTUALLY(value("SELECT count() FROM builds") == "451");
  servers.clear();
  expect_each_build_once();
}

TEST_F(Sync, SharesPartitionedEventsAndKeepsToItsBudget) {
  pg().script(
      "DROP TABLE build_events; CREATE TABLE build_events (build_id bigint) PARTITION BY HASH "
      "(build_id)");
  for (const int part : {0, 1, 2}) {
    pg().script(
        fmt::format("CREATE TABLE part_{0} PARTITION OF build_events FOR VALUES WITH "
                    "(MODULUS 3, REMAINDER {0})",
                    part));
  }
  finish_builds(1000);
  clickhouse::SyncOptions& sync = settings.syncs["builds"];
  sync.time_budget = {};
  sync.cron = "0 0 29 2 *";
  sync.workers = 2;
  start_with_module();
  enqueue("ClickHouse::SyncWorker", "builds");
  ASSERT_EVENTUALLY(value("SELECT count() FROM builds") == "100" && nothing_in_flight());
  EXPECT_EQ(warehouse().status().syncs[0].pending_events, 900);
  EXPECT_EQ(warehouse().sync("builds").records_inserted, 900);
  expect_each_build_once();
}

TEST_F(Sync, RefusesWhatWouldNotBeExact) {
  finish_builds(1);
  sql("ALTER TABLE totals RESET SETTING non_replicated_deduplication_window");
  const std::string message = cli({"clickhouse", "sync", "builds"}).text;
  ASSERT_THAT(message, HasSubstr("`totals` MODIFY SETTING"));
  sql(message.substr(message.find("ALTER TABLE")));

  const std::string query = std::exchange(settings.syncs["builds"].query, "SELECT * FROM builds");
  EXPECT_REFUSED(warehouse().sync("builds"), Error, "must read its batch from `events`");
  settings.syncs["builds"].query = "SELECT build_id AS projekt FROM events";
  EXPECT_REFUSED(warehouse().sync("builds"), Error, R"(did you mean "project")");
  EXPECT_REFUSED(warehouse().sync("bilds"), ConfigError, R"(did you mean "builds")");
  settings.syncs["builds"].query = query + "; ";
  warehouse().sync("builds");
  expect_each_build_once();
}

TEST_F(Sync, SetsMisfitsAsideAndTakesThemOnceTheyFit) {
  finish_builds(150);
  pg().script(
      "UPDATE builds SET project = 300 WHERE id = 5; UPDATE builds SET seconds = NULL WHERE id = 6;"
      "UPDATE builds SET seconds = 2000000 WHERE id IN (77, 150)");
  EXPECT_THAT(cli({"clickhouse", "sync", "builds"}).text,
              HasSubstr("Inserted 146 rows. Set 4 rows aside"));
  EXPECT_THAT(
      rows(pg(), "SELECT error FROM interlock_clickhouse_rejects ORDER BY id"),
      ElementsAre(R"(project: "300" does not fit UInt8)", "seconds: NULL does not fit UInt32",
                  HasSubstr("`sane`"), HasSubstr("`sane`")));
  EXPECT_THAT(cli({"clickhouse", "status", "--json"}).text, HasSubstr(R"("rejected_rows":4)"));

  sql("ALTER TABLE builds DROP CONSTRAINT sane");
  const clickhouse::SyncResult again = warehouse().retry_rejected("builds");
  EXPECT_EQ(again.records_inserted, 2);
  EXPECT_EQ(again.records_rejected, 2);
  builds = 148;
  expect_each_build_once();
}

TEST_F(Sync, AResendRepairsAViewThatFailed) {
  sql("ALTER TABLE totals ADD CONSTRAINT broken CHECK project = 99");
  finish_builds(150);
  EXPECT_REFUSED(warehouse().sync("builds"), Error, "stays open");
  EXPECT_EQ(warehouse().status().syncs[0].open_batches, 1);
  migration("1_mend", "ALTER TABLE totals DROP CONSTRAINT broken");
  const std::string url = std::exchange(settings.database_url, "");
  EXPECT_REFUSED(warehouse().migrate(), Error, "set DATABASE_URL");
  settings.database_url = url;
  EXPECT_THAT(cli({"clickhouse", "migrate"}).text,
              AllOf(HasSubstr("going on, although"), HasSubstr("1 migration applied")));
  warehouse().sync("builds");
  expect_each_build_once();
}

TEST_F(Sync, AMigrationWaitsForTheCronsWorkerAndParksTheNextOne) {
  finish_builds(250);
  settings.syncs["builds"].cron = "0 0 29 2 *";
  postgres::Connection blocker{settings.database_url};
  blocker.script("BEGIN; LOCK TABLE builds");
  start_with_module();
  enqueue("ClickHouse::SyncCronWorker", "builds", 1);
  ASSERT_EVENTUALLY(!rows(pg(), "SELECT 1 FROM pg_locks WHERE NOT granted").empty());
  EXPECT_EQ(redis.call("ZCARD", "click_house:workers:active_workers").integer, 1);

  migration("1_note", "ALTER TABLE builds ADD COLUMN note String");
  Program migrator{command({"clickhouse", "migrate"})};
  ASSERT_EVENTUALLY(migrator.errors().find("for ClickHouse::SyncWorker") != std::string::npos);
  enqueue("ClickHouse::SyncWorker", "builds");
  ASSERT_EVENTUALLY(parked() == 1);
  blocker.script("COMMIT");
  EXPECT_TRUE(migrator.wait().success()) << migrator.errors();
  ASSERT_EVENTUALLY(value("SELECT countIf(note = '') FROM builds") == "250");
  servers.clear();
  expect_each_build_once();
}

TEST_F(Sync, ReadsAnAttachedPartitionByItsColumnsNames) {
  pg().script(
      "CREATE TABLE pairs (id int, seconds int) PARTITION BY RANGE (id);"
      "CREATE TABLE reversed (seconds int, id int);"
      "ALTER TABLE pairs ATTACH PARTITION reversed DEFAULT; INSERT INTO pairs VALUES (1, 60)");
  settings.syncs["builds"] = {.events = "pairs", .table = "builds"};
  warehouse().sync("builds");
  EXPECT_EQ(value("SELECT id, seconds FROM builds"), "1|60");
}

TEST_F(Sync, TriesTheTablesKeysBeforeItFreezesABatch) {
  sql("CREATE TABLE spread (id UInt64, project UInt8, seconds UInt32) ENGINE = MergeTree PARTITION "
      "BY (id, project) ORDER BY intDiv(id, seconds) SETTINGS non_replicated_deduplication_window "
      "= 100");
  finish_builds(70);
  pg().script("UPDATE builds SET seconds = 0 WHERE id = 9");
  settings.syncs["builds"].table = "spread";
  EXPECT_EQ(warehouse().sync("builds").records_rejected, 1);
  EXPECT_EQ(value("SELECT count(), uniqExact(id) FROM spread"), "69|69");
}

TEST_F(Sync, CarriesValuesIntactOrNotAtAll) {
  struct Case {
    const char* postgres;
    const char* type;
    /// A ClickHouse expression, or null if the row must be set aside.
    const char* expected;
  };
  const std::vector<Case> cases{
      {R"(E'a\tb\nc\r\\N ''é😀\\')", "String", R"('a\tb\nc\r\\N \'é😀\\')"},
      {R"(E'\\N')", "Nullable(String)", R"('\\N')"},
      {"''", "String", "''"},
      {"NULL::int", "Nullable(Int8)", "NULL"},
      {R"('\x00ff5c'::bytea)", "String", "unhex('00ff5c')"},
      {"'2027-10-31 02:30:00.123456+01'::timestamptz", "DateTime64(6, 'Europe/Berlin')",
       "toDateTime64('2027-10-31 01:30:00.123456', 6, 'UTC')"},
      {"'2027-07-01 12:00'::timestamp", "DateTime('Asia/Tokyo')",
       "toDateTime('2027-07-01 12:00:00', 'UTC')"},
      {"'1901-02-03'::date", "Date32", "toDate32('1901-02-03')"},
      {"-12345678901234567890.1234500", "Decimal(38, 5)",
       "toDecimal128('-12345678901234567890.12345', 5)"},
      {"18446744073709551615", "UInt64", "18446744073709551615"},
      {"1.2345678901234567e-300::float8", "Float64", "1.2345678901234567e-300"},
      {"0.1::float8 + 0.2", "Float64", "0.1 + 0.2"},
      {"true", "Bool", "true"},
      {R"(ARRAY['a,b', NULL, 'NULL', '', E'"{\\''\t'])", "Array(Nullable(String))",
       R"(['a,b', NULL, 'NULL', '', '"{\\\'\t'])"},
      {"ARRAY[[1, 2], [3, -4]]", "Array(Array(Int8))", "[[1, 2], [3, -4]]"},
      {"ARRAY[true, false]", "Array(Bool)", "[true, false]"},
      {"ARRAY['2027-01-01 01:00+01'::timestamptz]", "Array(DateTime('Asia/Tokyo'))",
       "[toDateTime('2027-01-01', 'UTC')]"},
      {"'{}'::int[]", "Array(Int8)", "[]"},
      {"'b'", "Enum8('a' = 1, 'b' = 2)", "'b'"},
      {"'c'", "Enum8('a' = 1, 'b' = 2)", nullptr},
      {"'not a uuid'", "UUID", nullptr},
      {"-1", "UInt64", nullptr},
      {"1.239", "Decimal(9, 2)", nullptr},
      {"'NaN'::numeric", "Decimal(9, 2)", nullptr},
      {"1e300::float8", "Float32", nullptr},
      {"'1969-12-31'::date", "Date", nullptr},
      {"'infinity'::timestamptz", "DateTime64(3)", nullptr},
      {"ARRAY[1, NULL]", "Array(Int8)", nullptr},
      {"ARRAY[200]", "Array(Int8)", nullptr}};
  pg().script(
      "ALTER ROLE postgres SET TimeZone = 'America/Lima'; ALTER ROLE postgres SET DateStyle = "
      "'German'");
  for (const auto& [given, type, expected] : cases) {
    SCOPED_TRACE(fmt::format("{} into {}", given, type));
    sql(fmt::format("CREATE OR REPLACE TABLE one (v {}) ENGINE = MergeTree ORDER BY () {}", type,
                    window));
    finish_builds(1);
    settings.syncs["builds"] = {.events = "build_events",
                                .query = fmt::format("SELECT {} AS v FROM events", given),
                                .table = "one"};
    EXPECT_EQ(warehouse().sync("builds").records_rejected, expected == nullptr ? 1 : 0);
    if (expected == nullptr) continue;
    EXPECT_THAT(select(fmt::format("SELECT v <=> {}, v FROM one", expected)),
                ElementsAre(::testing::StartsWith("1|")));
  }
}

TEST_F(SyncUnderKills, LandsEachRowOnceWhereverItIsKilled) {
  int step = 1;
  for (bool was_killed = true; was_killed; ++step) {
    finish_builds(250);
    was_killed = kill_at_statement(step, {"clickhouse", "sync", "builds"});
    warehouse().sync("builds");
    expect_each_build_once();
  }
  EXPECT_GT(step, 7);

  // PostgreSQL fails at each of its own steps: the claim, the freeze and the end of a batch.
  pg().script(
      "CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS "
      "'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NULL; END'");
  for (const auto& [when, table] : {std::pair{"DELETE", "build_events"},
                                    {"INSERT", "interlock_clickhouse_batches"},
                                    {"DELETE", "interlock_clickhouse_batches"}}) {
    finish_builds(250);
    pg().script(fmt::format("CREATE TRIGGER die AFTER {} ON {} FOR EACH ROW EXECUTE FUNCTION die()",
                            when, table));
    EXPECT_THROW(warehouse().sync("builds"), Error);
    pg().script(fmt::format("DROP TRIGGER die ON {}", table));
    warehouse().sync("builds");
    expect_each_build_once();
  }
}

TEST_F(SyncUnderKills, AnOpenBatchCountsOnceAcrossARebuildThatIsKilledToo) {
  const auto leave_a_batch_open = [&] {
    finish_builds(50);
    ASSERT_TRUE(kill_at_statement(1, {"clickhouse", "sync", "builds"}));
  };
  // Without it no rows are tried out, so a sync's first statement is a batch.
  sql("ALTER TABLE builds DROP CONSTRAINT sane");
  int step = 1;
  for (bool was_killed = true; was_killed; ++step) {
    SCOPED_TRACE(step);
    leave_a_batch_open();
    was_killed = kill_at_statement(step, {"clickhouse", "rebuild", "totals_mv"});
    leave_a_batch_open();
    warehouse().rebuild("totals_mv");
    warehouse().sync("builds");
    expect_each_build_once();
  }
  EXPECT_GT(step, 12);
}

}  // namespace
}  // namespace interlock::test

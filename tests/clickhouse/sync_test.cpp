// Syncs from PostgreSQL, alone and beside rebuilds.

#include <fmt/format.h>

#include "clickhouse/sync_fixture.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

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
  mark_as_events("build_events");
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
  const Ran ran = cli({"clickhouse", "sync", "builds"});
  EXPECT_EQ(ran.code, 1);
  EXPECT_THAT(ran.text, HasSubstr("Inserted 146 rows. Set 4 rows aside"));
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

  migration("1_note", "ALTER TABLE builds ADD COLUMN note String DEFAULT ''");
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
  mark_as_events("pairs");
  settings.syncs["builds"] = {
      .events = "pairs", .query = "SELECT *, 0 AS project FROM events", .table = "builds"};
  warehouse().sync("builds");
  EXPECT_EQ(value("SELECT id, seconds FROM builds"), "1|60");
}

TEST_F(Sync, LeavesOutTheProcessedFlagAndSetsAsideWhatWouldChange) {
  pg().script(R"(
    CREATE TABLE flagged (zip text, "a.b" int[], "a.c" int[], processed boolean);
    INSERT INTO flagged VALUES ('10', '{1}', '{2}', false), ('11', '{}', '{}', true),
      ('00501', '{}', '{}', false), ('12', '[0:0]={1}', '{2}', false), ('13', '{1}', '{}', false))");
  mark_as_events("flagged");
  sql("CREATE TABLE places (zip Int32, `a.b` Array(Int32), `a.c` Array(Int32)) ENGINE = MergeTree "
      "ORDER BY zip SETTINGS non_replicated_deduplication_window = 100");
  settings.syncs["builds"] = {.events = "flagged", .table = "places"};
  EXPECT_EQ(warehouse().sync("builds").records_rejected, 3);
  EXPECT_EQ(value("SELECT groupArray(zip) FROM places"), "[10]");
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

TEST_F(SyncUnderKills, LandsEachRowOnceWhereverItIsKilled) {
  int step = 1;
  for (bool was_killed = true; was_killed; ++step) {
    finish_builds(250);
    was_killed = kill_at_statement(step, {"clickhouse", "sync", "builds"});
    warehouse().sync("builds");
    expect_each_build_once();
  }
  EXPECT_GT(step, 7);

  // PostgreSQL fails at each of its own steps: storing a batch, ordering it, marking it and ending
  // it.
  pg().script(
      "CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS "
      "'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NULL; END'");
  for (const auto& [when, table] : {std::pair{"INSERT", "interlock_clickhouse_batches"},
                                    {"UPDATE OF id", "interlock_clickhouse_batches"},
                                    {"UPDATE OF marks", "interlock_clickhouse_batches"},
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

/// The rebuild's statements are dealt out among this many tests, to keep each short.
constexpr int kill_tests = 6;

struct SyncAndRebuildKilled : SyncUnderKills, ::testing::WithParamInterface<int> {};

INSTANTIATE_TEST_SUITE_P(From, SyncAndRebuildKilled, ::testing::Range(1, kill_tests + 1));

TEST_P(SyncAndRebuildKilled, AnOpenBatchCountsOnceAcrossARebuildThatIsKilledToo) {
  const auto leave_a_batch_open = [&] {
    finish_builds(50);
    ASSERT_TRUE(kill_at_statement(1, {"clickhouse", "sync", "builds"}));
  };
  // Without it no rows are tried out, so a sync's first statement is a batch.
  sql("ALTER TABLE builds DROP CONSTRAINT sane");
  int step = GetParam();
  for (bool was_killed = true; was_killed; step += kill_tests) {
    SCOPED_TRACE(step);
    leave_a_batch_open();
    was_killed = kill_at_statement(step, {"clickhouse", "rebuild", "totals_mv"});
    leave_a_batch_open();
    warehouse().rebuild("totals_mv");
    warehouse().sync("builds");
    expect_each_build_once();
  }
  EXPECT_GT(step - kill_tests, 11);
}

}  // namespace
}  // namespace interlock::test

// Migrations, and the writers that they pause.

#include <csignal>
#include <future>

#include <fmt/format.h>

#include "clickhouse/migration_fixture.hpp"
#include "support/deferring_executor.hpp"

namespace interlock::test {
namespace {

using namespace std::chrono_literals;
using Assumption = clickhouse::MigrateOptions::Assumption;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

constexpr const char* active = "click_house:workers:active_workers";
constexpr const char* lease = "gitlab:exclusive_lease:click_house:migrations";

using MigrationsUnderKills = PrivateClickHouseTest;

TEST_F(Migrations, WaitForARunningWriterAndParkNewOnes) {
  add("Load", {.writes_to_clickhouse = true}, [&](Context&) { latch.wait(); });
  add("Other");
  start_with_module();
  const std::string jid = enqueue("Load", 1).jid;
  ASSERT_EVENTUALLY(started.size() == 1);
  EXPECT_THAT(redis.strings("ZRANGE", active, 0, -1), ElementsAre("default:" + jid));

  add_number(1);
  const Ran impatient = cli({"clickhouse", "migrate", "--wait", "200ms"});
  EXPECT_EQ(impatient.code, 1);
  EXPECT_THAT(impatient.text, HasSubstr("gave up after 200ms of waiting for Load (default:" + jid));
  EXPECT_THAT(keys("gitlab:exclusive_lease:*"), IsEmpty());

  Program migrator{command({"clickhouse", "migrate"})};
  ASSERT_EVENTUALLY(migrator.errors().find("waiting for Load") != std::string::npos);
  EXPECT_EQ(redis.call("EXISTS", lease).integer, 1);
  enqueue("Load", 2);
  enqueue("Other", 3);
  ASSERT_EVENTUALLY(parked() == 1 && finished.size() == 1);
  EXPECT_EQ(numbers_in_t(), "[]");

  latch.open();
  EXPECT_TRUE(migrator.wait().success()) << migrator.errors();
  ASSERT_EVENTUALLY(finished.size() == 3 && keys(active).empty());
  EXPECT_EQ(numbers_in_t(), "[1]");

  // With nothing to apply it does not even want the lease.
  redis.call("SET", lease, "somebody");
  EXPECT_THAT(warehouse().migrate(), IsEmpty());
}

/// The race is run 200 times, in four tests, to keep each short.
struct RacingMigrations : Migrations, ::testing::WithParamInterface<int> {};

INSTANTIATE_TEST_SUITE_P(Part, RacingMigrations, ::testing::Range(0, 4));

TEST_P(RacingMigrations, NeverOverlapBusyWriters) {
  // A writer's two inserts enclose a gap. A migration that ran in it would copy an odd count.
  sql("CREATE TABLE marks (n Int8) ENGINE = Memory; CREATE TABLE seen (open Int64) ENGINE = "
      "Memory");
  std::atomic<int> inside = 0;
  options.concurrency = 4;
  keep_writing(4, [&](std::int64_t) {
    ++inside;
    sql("INSERT INTO marks VALUES (1); INSERT INTO marks VALUES (-1)");
    --inside;
  });
  const clickhouse::Warehouse house = warehouse();
  int overlaps = 0;
  const clickhouse::Observer observer{.note = [&](std::string_view message) {
    if (message.starts_with("ran ") && inside > 0) ++overlaps;
  }};
  const std::string look = "INSERT INTO seen SELECT sum(n) FROM marks";
  migration("1_look", look, look);
  for (int round = 1; round <= 50; ++round) {
    // New jobs, unlike parked ones, arrive just as the migration begins.
    if (round % 10 == 1) {
      const std::int64_t before = writes;
      enqueue("Writer");
      ASSERT_EVENTUALLY(writes > before);
    }
    ASSERT_EQ((round % 2 == 1 ? house.migrate({}, observer) : house.rollback({}, observer)).size(),
              1);
  }
  stop_writing();
  EXPECT_EQ(overlaps, 0);
  EXPECT_EQ(value("SELECT count(), countIf(open != 0) FROM seen"), "50|0");
}

TEST_F(Migrations, AWriterDoesNotRunOnARegistrationThatAFailoverCouldUndo) {
  options.redis_url = redis.url() + "?wait_replicas=1&wait_timeout=1ms";
  add("Load", {.writes_to_clickhouse = true});
  start_with_module();
  enqueue("Load", 1);
  ASSERT_EVENTUALLY(log.count({"did not confirm a write"}) > 0 && parked() == 1);
  EXPECT_EQ(started.size(), 0);
}

TEST_F(Migrations, SayIfAFailoverCouldParkTheWritersAgain) {
  // The leases go to a store of their own, so that only the migrator's marks are unconfirmed.
  RedisServer lease_store;
  ChildOptions retire = command({"lease", "phase", "3"});
  retire.environment["LEASE_REDIS_URL"] = lease_store.url();
  output_of(retire);
  retire.argv = command({"lease", "retire", "--yes"}).argv;
  output_of(retire);
  const clickhouse::Warehouse house{settings,
                                    redis.url() + "?wait_replicas=1&wait_timeout=1ms",
                                    {.new_redis_url = lease_store.url()}};
  add_number(1);
  EXPECT_REFUSED(house.migrate(), Error, "writers may stay parked");
  EXPECT_EQ(numbers_in_t(), "[]");
}

TEST_F(Migrations, AWriterThatLosesItsRegistrationSendsNothingAndRunsAgain) {
  settings.lease_ttl = 3s;
  std::string query_id;
  add("Load", {.writes_to_clickhouse = true}, [&](Context& job) {
    if (started.size() == 1) {
      const double expiry =
          redis.call("ZSCORE", active, "default:" + std::string{job.jid()}).number();
      EXPECT_TRUE(eventually([&] {
        return redis.call("ZSCORE", active, "default:" + std::string{job.jid()}).number() > expiry;
      }));
      redis.call("DEL", active);
      EXPECT_TRUE(eventually([&] { return job.stop_requested(); }));
    }
    sql(fmt::format("INSERT INTO t VALUES ({})", started.size()));
    query_id = value("SELECT queryID()");
  });
  start_with_module();
  const std::string jid = enqueue("Load", 1).jid;
  ASSERT_EVENTUALLY(finished.size() == 1);
  EXPECT_EQ(numbers_in_t(), "[2]");
  EXPECT_THAT(query_id, StartsWith("interlock-writer-default:" + jid));
  EXPECT_THAT(members("retry"), IsEmpty());
}

TEST_F(Migrations, AWriterStaysRegisteredUntilAnotherThreadFinishesIt) {
  std::string query_id;
  add("Load", {.writes_to_clickhouse = true},
      [&](Context&) { query_id = value("SELECT queryID()"); });
  clickhouse::install(workers, settings);
  auto own = std::make_unique<test::DeferringExecutor>(2);
  test::DeferringExecutor& executor = *own;
  const server::Launcher launcher{workers, options, std::move(own)};
  enqueue("Load", 0);
  ASSERT_EVENTUALLY(executor.begun() == 1);
  const std::string jid = enqueue("Load", 1).jid;
  ASSERT_EVENTUALLY(executor.begun() == 2);
  EXPECT_EQ(redis.call("ZCARD", active).integer, 2);

  executor.finish_latest();
  EXPECT_THAT(query_id, StartsWith("interlock-writer-default:" + jid));
  EXPECT_EQ(redis.call("ZCARD", active).integer, 1);
  executor.finish_latest();
  EXPECT_EQ(redis.call("ZCARD", active).integer, 0);
}

TEST_F(Migrations, AServerWithoutTheModuleRefusesAWriter) {
  add("Load", {.writes_to_clickhouse = true});
  EXPECT_REFUSED(start(), ConfigError, "link interlock::clickhouse");
}

TEST_F(Migrations, WaitForTheInsertOfADeadCommandWorker) {
  project.write("interlock.yml", R"yaml(workers:
  Load:
    writes_to_clickhouse: true
    command: [sh, -c, 'curl -s "$CLICKHOUSE_URL&query_id=${CLICKHOUSE_QUERY_ID_PREFIX}1"
      -d "INSERT INTO t SELECT 1 + sleep(2)"'])yaml");
  Program server{command({"run", "--listen", "off"})};
  ASSERT_EQ(cli({"enqueue", "Load"}).code, 0);
  ASSERT_EVENTUALLY(value("SELECT count() FROM system.processes WHERE query_id LIKE "
                          "'interlock-writer-%' AND query LIKE 'INSERT%' AND current_database = "
                          "currentDatabase()") == "1");
  server.signal(SIGKILL);
  server.wait();
  redis.call("DEL", active);
  migration("1_copy", "INSERT INTO t SELECT n + 1 FROM t");
  warehouse().migrate();
  EXPECT_EQ(numbers_in_t(), "[1,2]");
}

TEST_F(Migrations, TheExampleMigratesAndWrites) {
  const auto example = [&](std::vector<std::string> arguments) {
    ChildOptions child = command(std::move(arguments));
    child.argv[0] = INTERLOCK_BINARY_DIR "/examples/example_clickhouse";
    return child;
  };
  migration("1_visits", "CREATE TABLE visits (path String, ms Int64) ENGINE = Log");
  output_of(example({"clickhouse", "migrate"}));
  const Program server{example({"run", "--listen", "off"})};
  output_of(example({"enqueue", "RecordVisit", R"(["/it's", 120])"}));
  ASSERT_EVENTUALLY(select("SELECT * FROM visits") == std::vector<std::string>{"/it's|120"});
}

TEST_F(Migrations, GoUpAndDownByTargetAndSteps) {
  for (const int version : {10, 30, 40, 50}) add_number(version);
  const clickhouse::Warehouse house = warehouse();
  EXPECT_THAT(cli({"clickhouse", "migrate", "--dry-run", "--steps", "1"}).text,
              StartsWith("-- 10_add\nINSERT INTO t VALUES (10);\n"));
  EXPECT_EQ(value("EXISTS TABLE interlock_migrations"), "0");
  EXPECT_REFUSED(house.migrate({.to = 31}), Error, "no migration has version 31");
  house.migrate({.to = 30});
  EXPECT_THAT(states(), ElementsAre("applied", "applied", "pending", "pending"));

  add_number(20);
  EXPECT_THAT(cli({"clickhouse", "migrate"}).text,
              AllOf(HasSubstr("version 20"), HasSubstr("--out-of-order")));
  EXPECT_EQ(cli({"clickhouse", "migrate", "--out-of-order"}).code, 0);
  EXPECT_EQ(numbers_in_t(), "[10,20,30,40,50]");
  house.rollback();
  EXPECT_EQ(numbers_in_t(), "[10,20,30,40]");
  house.rollback({.to = 20});
  EXPECT_EQ(numbers_in_t(), "[10,20]");

  migration("10_add", "\uFEFF-- reworded\r\nINSERT INTO t\r\nVALUES (10);\r\n");
  EXPECT_EQ(house.migrate({.steps = 1}).size(), 1);
  migration("10_add", "INSERT INTO t VALUES (11)");
  EXPECT_EQ(states()[0], "changed");
  EXPECT_REFUSED(house.migrate(), Error, "10_add.up.sql has been changed");
  house.migrate({.accept_changed = true});
  house.rollback({.to = 0});
  EXPECT_EQ(numbers_in_t(), "[]");

  migration("60_rows", "INSERT INTO t FORMAT CSV\n1;\nSELECT 1");
  EXPECT_REFUSED(house.migrate(), Error, "line 1: rows in the format CSV");
  migration("060_twin", "");
  EXPECT_REFUSED(house.migrate(), Error, "have the same version");
  EXPECT_EQ(numbers_in_t(), "[]");
}

TEST_F(Migrations, ThreeMigratorsRunEachStatementOnce) {
  for (const int version : {1, 2, 3}) add_number(version);
  std::list<Program> migrators;
  for (int count = 0; count < 3; ++count)
    migrators.emplace_back(command({"clickhouse", "migrate"}));
  for (Program& each : migrators) EXPECT_TRUE(each.wait().success()) << each.errors();
  EXPECT_EQ(numbers_in_t(), "[1,2,3]");
}

TEST_F(Migrations, AFixedFileResumesAndWritersStayParkedUntilThen) {
  add("Load", {.writes_to_clickhouse = true});
  start_with_module();
  const std::string start = "SET max_threads = 7; INSERT INTO t VALUES (1);\n";
  migration("1_three", start + "INSERT INTO absent VALUES (2)");
  EXPECT_REFUSED(warehouse().migrate(), Error, "statement 3 (line 2) did not run");
  enqueue("Load", 1);
  ASSERT_EVENTUALLY(parked() == 1);
  project.write("interlock.yml", "workers: {Load: {writes_to_clickhouse: true}}");
  EXPECT_THAT(cli({"why", "Load"}).text,
              AllOf(HasSubstr("1_three.up.sql is half applied"), HasSubstr("--abandon")));
  EXPECT_THAT(cli({"clickhouse", "status"}).text,
              AllOf(HasSubstr("resumes at statement 3"), HasSubstr("--abandon")));

  migration("1_three", "SET max_threads = 7; INSERT INTO t VALUES (5); SELECT 1");
  EXPECT_REFUSED(warehouse().migrate(), Error, "statement 2 of 1_three.up.sql has already run");
  EXPECT_EQ(started.size(), 0);
  migration("1_three", start + "INSERT INTO t SELECT getSetting('max_threads')");
  warehouse().migrate();
  EXPECT_EQ(numbers_in_t(), "[1,7]");
  ASSERT_EVENTUALLY(finished.size() == 1);

  migration("2_first_fails", "SELEC 1");
  EXPECT_REFUSED(warehouse().migrate(), Error, "Nothing of this file was applied");
  EXPECT_EQ(warehouse().status().pause, std::nullopt);
  migration("2_first_fails", "INSERT INTO t SELECT throwIf(number = 1) FROM numbers(2)");
  EXPECT_REFUSED(warehouse().migrate(), Error, "has an unknown outcome");
  EXPECT_THAT(cli({"clickhouse", "migrate", "--abandon"}).text, HasSubstr("1 migration abandoned"));
  enqueue("Load", 2);
  ASSERT_EVENTUALLY(finished.size() == 2);
  EXPECT_THAT(states(), ElementsAre("applied", "pending"));
}

TEST_F(Migrations, AStatementThatFailsPartwayKeepsWritersParked) {
  for (const char* statement :
       {"ALTER TABLE t ADD COLUMN m UInt8, DELETE WHERE absent = 1",
        "RENAME TABLE t TO u, absent TO v",
        "CREATE TABLE c ENGINE = Log AS (SELECT throwIf(number = 1) AS n FROM numbers(2))"}) {
    warehouse().abandon_migration();
    migration("1_partway", statement);
    EXPECT_REFUSED(warehouse().migrate(), Error, "has an unknown outcome");
  }

  clickhouse::Options other = settings;
  other.url.replace(other.url.rfind('=') + 1, std::string::npos, "system");
  other.migrations = project / "none";
  std::filesystem::create_directories(other.migrations);
  const clickhouse::Warehouse elsewhere{other, redis.url()};
  elsewhere.migrate();
  EXPECT_THAT(elsewhere.status().pause.value_or(""), HasSubstr("1_partway.up.sql is half applied"));
}

TEST_F(Migrations, NothingIsAssumedOfAStatementThatStillRuns) {
  migration("1_slow",
            "INSERT INTO t SELECT sleepEachRow(1) FROM numbers(100) SETTINGS max_block_size = 1");
  Program migrator{command({"clickhouse", "migrate"})};
  const std::string slow = "current_database = currentDatabase() AND query LIKE 'INSERT INTO t %'";
  ASSERT_EVENTUALLY(value("SELECT count() FROM system.processes WHERE " + slow) == "1");
  migrator.signal(SIGKILL);
  migrator.wait();
  lapse();
  EXPECT_REFUSED(warehouse().migrate({.assume = Assumption::not_applied}), Error, "still running");
  sql("KILL QUERY WHERE " + slow);
}

TEST_F(Migrations, WaitForAMutationThatTheFileDoesNotWaitFor) {
  migration("1_slow",
            "INSERT INTO t VALUES (1), (2);"
            "ALTER TABLE t DELETE WHERE n + sleepEachRow(0.2) = 1 SETTINGS mutations_sync = 0");
  warehouse().migrate();
  EXPECT_EQ(numbers_in_t(), "[2]");

  migration("2_view",
            "CREATE MATERIALIZED VIEW mv ENGINE = MergeTree ORDER BY n POPULATE AS SELECT n FROM t;"
            "ALTER TABLE mv DELETE WHERE n + sleepEachRow(0.4) = 2 SETTINGS mutations_sync = 0");
  warehouse().migrate();
  EXPECT_EQ(value("SELECT count() FROM mv"), "0");
}

TEST_F(Migrations, AMutationThatFailsOrIsKilledHasAnUnknownOutcome) {
  sql("INSERT INTO t VALUES (1)");
  const std::string kill = "KILL MUTATION WHERE database = currentDatabase()";
  migration("1_change", "ALTER TABLE t DELETE WHERE throwIf(n = 1)");
  EXPECT_REFUSED(warehouse().migrate(), Error, "keeps failing");
  sql(kill);

  sql("SYSTEM STOP MERGES t");
  migration("1_change", "DELETE FROM t WHERE n = 1");
  auto migrating = std::async([&] { warehouse().migrate({.assume = Assumption::not_applied}); });
  ASSERT_EVENTUALLY(value("SELECT count() FROM system.mutations WHERE database = currentDatabase() "
                          "AND NOT is_done AND create_time < now() - 1") == "1");
  sql(kill);
  EXPECT_REFUSED(migrating.get(), Error, "was killed");
  EXPECT_THAT(states(), ElementsAre("unknown"));
}

TEST_F(Migrations, InsertAgainWhatARollbackDeleted) {
  const std::string window = " SETTINGS non_replicated_deduplication_window = 100;";
  sql("CREATE TABLE seeds (n UInt32) ENGINE = MergeTree ORDER BY n" + window +
      "CREATE TABLE copies (n UInt32) ENGINE = MergeTree ORDER BY n" + window +
      "CREATE MATERIALIZED VIEW mv TO copies AS SELECT n FROM seeds");
  migration("1_seed", "INSERT INTO seeds VALUES (1); INSERT INTO seeds SELECT 2 ORDER BY ALL",
            "DELETE FROM seeds WHERE 1; DELETE FROM copies WHERE 1");
  warehouse().migrate();
  warehouse().rollback();
  EXPECT_EQ(value("SELECT count() FROM seeds"), "0");
  warehouse().migrate();
  EXPECT_EQ(value("SELECT sum(n), (SELECT sum(n) FROM copies) FROM seeds"), "3|3");
}

TEST_F(Migrations, AJoinOnAColumnNamedClusterIsAnOrdinaryStatement) {
  sql("CREATE TABLE nodes ENGINE = Log AS SELECT 'a' AS cluster;"
      "CREATE TABLE clusters ENGINE = Log AS SELECT 'a' AS name, 7 AS n");
  const std::string query = "SELECT n FROM nodes JOIN clusters ON cluster = name";
  migration("1_join", "INSERT INTO t " + query + "; CREATE VIEW v AS " + query);
  warehouse().migrate();
  EXPECT_EQ(numbers_in_t(), "[7]");
  migration("2_join", "CREATE VIEW w AS " + query + " WHERE absent");
  EXPECT_REFUSED(warehouse().migrate(), Error, "Nothing of this file was applied");
}

TEST_F(Migrations, ASetWinsOverTheUrlUntilItsFileEnds) {
  settings.url += "&max_threads=3";
  const std::string note = "INSERT INTO t SELECT getSetting('max_threads')";
  migration("1_set", "SET max_block_size = 100, max_threads = 7;" + note);
  migration("2_plain", note);
  warehouse().migrate();
  EXPECT_EQ(numbers_in_t(), "[3,7]");
}

TEST_F(Migrations, MessagesGiveTheRealNameOfAFile) {
  migration("000007_x", "SELECT 1; SELEC 2");
  EXPECT_REFUSED(warehouse().migrate(), Error, "000007_x.up.sql, statement 2");
  EXPECT_THAT(warehouse().status().pause.value_or(""), StartsWith("000007_x.up.sql is half"));
  EXPECT_REFUSED(warehouse().rollback(), Error, "000007_x.up.sql is half applied");
}

TEST_F(Migrations, GoOnFromAHistoryThatTheFirstReleaseWrote) {
  sql(R"(CREATE TABLE interlock_migrations (sequence UInt64, version UInt64, name String,
      state LowCardinality(String), direction LowCardinality(String), checksum String,
      done Array(String), error String, at DateTime64(3, 'UTC') DEFAULT now64(3))
    ENGINE = MergeTree ORDER BY sequence;
    INSERT INTO interlock_migrations (sequence, version, name, state, direction, checksum, done)
    VALUES (3, 1, 'plain', 'applied', 'up',
      '597768ee1350b60ab524af581fc13910af81e4f0ebd7f31c4e7d38935f5d6edf',
      ['32db8486079d67e5', 'c71b8134e183451a']),
    (6, 2, 'goose', 'applied', 'up',
      'b734abdd1653f686aeb6b37f53e19ad8dbe4b16cab4e97a7ded0546cc8edb409',
      ['45d5a3249f43ddc8', 'edc7ad2b53c2da25']),
    (9, 3, 'half', 'failed', 'up',
      '467b8abecea27f92d03e4a83403821435879e329c62228b09bee154381f4f115', ['db17020fb125c65b']))");
  migration("000001_plain", "INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)");
  migration("000002_goose", "-- +goose Up\nINSERT INTO t VALUES (3);\n-- +goose Down\nSELECT 3;\n");
  migration("000003_half", "INSERT INTO t VALUES (4); INSERT INTO t VALUES (5)");
  EXPECT_THAT(states(), ElementsAre("applied", "applied", "failed"));
  warehouse().migrate();
  EXPECT_EQ(numbers_in_t(), "[5]");
  migration("000002_goose", "-- +goose Up\nINSERT INTO t VALUES (6);\n-- +goose Down\nSELECT 3;\n");
  EXPECT_THAT(states(), ElementsAre("applied", "changed", "applied"));
}

TEST_F(Migrations, AMigratorThatLosesItsLeaseSendsNoFurtherStatement) {
  settings.lease_ttl = 1s;
  migration("1_slow", "SELECT sleep(3); INSERT INTO t VALUES (1)");
  auto migrating = std::async([&] { warehouse().migrate(); });
  ASSERT_EVENTUALLY(value("SELECT count() FROM system.processes WHERE query = 'SELECT sleep(3)'") ==
                    "1");
  redis.call("DEL", lease);
  EXPECT_REFUSED(migrating.get(), Error, "was lost");
  EXPECT_EQ(numbers_in_t(), "[]");
}

TEST_F(MigrationsUnderKills, TheOperatorSettlesAnUnknownOutcome) {
  migration(
      "1_two",
      "CREATE TABLE t (n UInt8) ENGINE = Log; INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)");
  // The history's table, that of the writers' Redis and its row, and a record before each
  // statement.
  ASSERT_TRUE(kill_at_statement(7, {"clickhouse", "migrate"}));
  ASSERT_EVENTUALLY(value("SELECT count() FROM t") == "1");
  add("Load", {.writes_to_clickhouse = true});
  start_with_module();
  enqueue("Load", 1);
  ASSERT_EVENTUALLY(parked() == 1);
  EXPECT_EQ(warehouse().status().migrations[0].state, "unknown");
  EXPECT_REFUSED(warehouse().migrate(), Error, "unknown whether statement 2 of 1_two.up.sql");
  EXPECT_EQ(warehouse()
                .migrate({.dry_run = true, .assume = Assumption::not_applied})[0]
                .statements.size(),
            2);
  EXPECT_EQ(started.size(), 0);

  EXPECT_EQ(cli({"clickhouse", "migrate", "--assume", "applied"}).code, 0);
  EXPECT_THAT(select("SELECT n FROM t ORDER BY n"), ElementsAre("1", "2"));
  ASSERT_EVENTUALLY(finished.size() == 1);
}

}  // namespace
}  // namespace interlock::test

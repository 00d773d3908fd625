// Rebuilds of materialized views.

#include <fmt/format.h>

#include "clickhouse/rebuild/rebuild_state.hpp"
#include "clickhouse/rebuild_fixture.hpp"
#include "flags/flag_store.hpp"
#include "server/worker_registry.hpp"

namespace interlock::test::rebuilds {
namespace {

using namespace std::chrono_literals;
using Kind = clickhouse::RebuildResult::Kind;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST_F(Rebuild, TheCronWorkerResumesRestsAndObeysItsFlags) {
  create(replacing);
  settings.views["mv"].time_budget = {};
  options.log.level = LogLevel::info;
  start_with_module();
  flags::FlagStore flags{redis.database()};
  const auto run_until = [&](std::string_view status) {
    const std::size_t before = log.count({status});
    ASSERT_EVENTUALLY(log.count({status}) > before ||
                      (queued("clickhouse").empty() && nothing_in_flight() &&
                       enqueue("ClickHouse::RebuildMaterializedViewCronWorker").jid.empty()));
  };
  EXPECT_EQ(registry_of(workers).cron_entries.at(0).cron, "*/10 * * * *");
  run_until("status=disabled");
  flags.enable("rebuild_mv");
  run_until("status=resting");
  EXPECT_EQ(log.count({"status=over_time next_value="}), 2);
  EXPECT_EQ(log.count({"status=finished"}), 1);
  expect_exact();

  // A week later, the table that is kept has the same ids as the new one.
  const char* const key = "rebuild_click_house_materialized_view:mv";
  const auto age = [&] {
    ASSERT_EVENTUALLY(nothing_in_flight());
    std::string state = redis.call("GET", key).text;
    const std::string finish = R"("finished_at":)" + field(state, "finished_at");
    redis.call("SET", key,
               state.replace(state.find(finish), finish.size(), R"("finished_at":1000.0)"));
  };
  age();
  run_until("status=finished");
  std::vector<std::string> ids;
  for (const auto& old : warehouse().status().old_tables) {
    ids.push_back(value("SELECT uniqExact(id), sum(id) FROM " + old.name));
  }
  EXPECT_THAT(ids, ::testing::UnorderedElementsAre(
                       "0|0", value("SELECT uniqExact(id), sum(id) FROM target")));
  EXPECT_THAT(cli({"clickhouse", "status"}).text,
              AllOf(HasSubstr("interlock_old_target_"), HasSubstr("KiB")));

  flags.enable("rebuild_mv_drop_old_tables");
  age();
  run_until("status=finished");
  EXPECT_THAT(warehouse().status().old_tables, IsEmpty());
  insert_late_row(1);
  expect_exact();
}

TEST_F(Rebuild, RefreshesContributionsToTheIdsOfTheKeptTable) {
  sql("CREATE TABLE actions (id UInt64, author UInt64, updated_at DateTime) ENGINE = "
      "ReplacingMergeTree(updated_at) ORDER BY id;"
      "CREATE TABLE contributions (id UInt64, author UInt64, updated_at DateTime) ENGINE = "
      "ReplacingMergeTree ORDER BY id;"
      "CREATE MATERIALIZED VIEW contributions_mv TO contributions AS SELECT id, argMax(author, "
      "actions.updated_at) AS author, max(actions.updated_at) AS updated_at FROM actions GROUP BY "
      "id;"
      "INSERT INTO actions SELECT number % 50, number, number FROM numbers(100)");
  settings.views = {{"contributions_mv", {}}};
  options.log.level = LogLevel::info;
  flags::FlagStore{redis.database()}.enable("rebuild_contributions_mv");
  start_with_module();
  enqueue("ClickHouse::RebuildMaterializedViewCronWorker");
  ASSERT_EVENTUALLY(log.count({"status=finished"}) == 1);

  const std::string kept = warehouse().status().old_tables.at(0).name;
  const std::vector<std::string> ids = select("SELECT DISTINCT id FROM contributions ORDER BY id");
  EXPECT_EQ(ids.size(), 50);
  EXPECT_EQ(ids, select(fmt::format("SELECT DISTINCT id FROM {} ORDER BY id", kept)));
  sql("DROP TABLE " + kept);
  EXPECT_TRUE(warehouse().verify("contributions_mv").matches());
}

TEST_F(Rebuild, KeepsTheTargetOfARebuildThatDiedBeforeItsCleanUp) {
  create(summing);
  warehouse().rebuild("mv");
  const std::string uuid = value(
      "SELECT uuid FROM system.tables WHERE database = currentDatabase() AND name = 'target'");
  auto state = clickhouse::rebuild::RebuildState::load(redis.database(), "mv");
  state.is_clean = false;
  state.attempts = {uuid};
  state.save(redis.database(), "mv");
  warehouse().rebuild("mv");
  EXPECT_EQ(warehouse().status().old_tables.size(), 2);
  expect_exact();
}

TEST_F(Rebuild, IsExactForEachEngineUnderInserts) {
  std::int64_t next = 0;
  for (const Target& kind : {plain, summing, aggregating, replacing}) {
    SCOPED_TRACE(kind.definition);
    create(kind);
    EXPECT_FALSE(warehouse().verify("mv").matches());
    while (warehouse().rebuild("mv", {.time_budget = 0s}).status == Kind::over_time)
      insert_late_row(next++);
    insert_late_row(next++);
    expect_exact();
    EXPECT_THAT(warehouse().verify("mv").examples, IsEmpty());
  }
}

TEST_F(Rebuild, ChangesTheQueryAndVerifiesContents) {
  create(summing);
  const Ran ran =
      cli({"clickhouse", "rebuild", "mv", "--query",
           "select kind, count() rows, sum(twice) n from events where kind < 2 group by kind;"});
  EXPECT_THAT(ran.text, HasSubstr("Rebuilt mv"));
  insert_late_row(1);
  insert_late_row(2);
  EXPECT_THAT(select("SELECT * FROM target FINAL ORDER BY kind"),
              ElementsAre("0|600|3600", "1|601|3610"));
  EXPECT_EQ(cli({"clickhouse", "verify", "mv"}).code, 0);
  sql("INSERT INTO target VALUES (0, 0, 1)");
  const Ran differs = cli({"clickhouse", "verify", "mv"});
  EXPECT_EQ(differs.code, 1);
  EXPECT_THAT(differs.text, HasSubstr("missing (0,600,3600)\n  unexpected (0,600,3601)"));
}

TEST_F(Rebuild, RestartsAfterLostStateOrAMigration) {
  create(summing);
  begin();
  redis.call("FLUSHALL");
  insert_late_row(1);
  warehouse().rebuild("mv");
  expect_exact();

  begin();
  migration("1_change", "ALTER TABLE events UPDATE n = 9 WHERE kind = 0");
  warehouse().migrate();
  warehouse().rebuild("mv");
  expect_exact();

  begin();
  EXPECT_EQ(warehouse().status().views[0].state, "rebuilding");
  warehouse().abandon_rebuild("mv");
  expect_exact();
}

TEST_F(Rebuild, StartsAgainFromAStateWithOneShadowAndOneDelta) {
  create(summing);
  const std::string prefix =
      "interlock_rebuild_" +
      value("SELECT lower(hex(left(SHA256(currentDatabase() || '.mv'), 4)))");
  sql(
      fmt::format("CREATE TABLE {0}_snapshot_1 AS events; CREATE TABLE {0}_delta_1 AS target;"
                  "CREATE MATERIALIZED VIEW {0}_shadow_1 TO {0}_delta_1 AS {1}",
                  prefix, summing.query));
  redis.call(
      "SET", "rebuild_click_house_materialized_view:mv",
      fmt::format(R"({{"next_value":null,"started_at":1.0,"finished_at":null,"is_clean":true,)"
                  R"("allow_ttl":false,"attempts":[],"fingerprint":"f","key":"id","bounds":["5"],)"
                  R"("pieces":[],"snapshot":"{0}_snapshot_1","shadow":"{0}_shadow_1",)"
                  R"("delta":"{0}_delta_1","query":"{1} SETTINGS max_threads = 1"}})",
                  prefix, summing.query));
  warehouse().rebuild("mv");
  expect_exact();
  EXPECT_THAT(value("SHOW CREATE mv"), HasSubstr("max_threads"));
}

TEST_F(Rebuild, StopsBeforeTheSwapAndShowsWhatWouldGo) {
  create(summing);
  warehouse().rebuild("mv");
  sql("ALTER TABLE events DROP PARTITION 1");
  const Ran plan = cli({"clickhouse", "rebuild", "mv", "--dry-run"});
  EXPECT_THAT(plan.text, AllOf(HasSubstr("over 1800 rows"), HasSubstr("Stop if over 5%")));
  const Ran stopped = cli({"clickhouse", "rebuild", "mv"});
  EXPECT_EQ(stopped.code, 1);
  EXPECT_THAT(stopped.text, AllOf(HasSubstr("of 5 keys, 2 removed and 0 changed; 0 added"),
                                  HasSubstr("n from 9000 to 5400"), HasSubstr("now (1,600,1800)"),
                                  HasSubstr("--accept-differences")));
  EXPECT_EQ(value("SELECT sum(rows) FROM target"), "3000");
  EXPECT_THAT(select("SHOW TABLES LIKE 'interlock_rebuild%'"), IsEmpty());
  EXPECT_EQ(cli({"clickhouse", "rebuild", "mv", "--accept-differences"}).code, 0);
  expect_exact();

  sql("INSERT INTO target VALUES (0, 0, 1000)");
  EXPECT_REFUSED(warehouse().rebuild("mv"), clickhouse::RebuildStopped, "of the total of n");
  project.write("interlock.yml", "clickhouse: {views: {mv: {max_loss: 20%}}}");
  EXPECT_THAT(cli({"clickhouse", "rebuild", "mv"}).text, HasSubstr("0 removed and 1 changed"));
  expect_exact();
}

TEST_F(Rebuild, ACronRunStaysStoppedWhereItCanBeSeen) {
  create(summing);
  sql("INSERT INTO target VALUES (9, 1, 1)");
  settings.views["mv"].every = 1h;
  const Server& server = start_with_module();
  const auto tick = [&](std::size_t number) {
    ASSERT_EVENTUALLY(log.count({"status=stopped", "100% of the keys"}) >= number ||
                      (queued("clickhouse").empty() && nothing_in_flight() &&
                       enqueue("ClickHouse::RebuildMaterializedViewCronWorker").jid.empty()));
    ASSERT_EVENTUALLY(queued("clickhouse").empty() && nothing_in_flight());
  };
  tick(1);
  sql("TRUNCATE target");
  tick(log.count({"status=stopped"}) + 1);
  EXPECT_EQ(warehouse().status().views.at(0).state, "stopped");
  EXPECT_THAT(server.metrics(), HasSubstr("interlock_clickhouse_rebuild_stopped{view=\"mv\"} 1"));
  warehouse().rebuild("mv");
  EXPECT_THAT(server.metrics(), HasSubstr("interlock_clickhouse_rebuild_stopped{view=\"mv\"} 0"));
}

TEST_F(Rebuild, AsksForConsentOnlyWhereHistoryWouldBeLost) {
  sql("ALTER TABLE events MODIFY TTL toDate('2100-01-01') + kind");
  create(plain);
  warehouse().rebuild("mv");
  sql("ALTER TABLE events DELETE WHERE id = 0 SETTINGS mutations_sync = 2");
  EXPECT_REFUSED(warehouse().rebuild("mv", {.accept_differences = true}), Error,
                 "--allow-history-loss");
  warehouse().rebuild("mv", {.allow_history_loss = true});
  expect_exact();
}

TEST_F(Rebuild, CountsTheDifferencesOfLargeTables) {
  create(plain);
  settings.views.clear();
  sql("TRUNCATE events; INSERT INTO events SELECT number, 0, 1 FROM numbers(300000);"
      "INSERT INTO target VALUES (1000000, 1), (7, 5); INSERT INTO events VALUES (1000001, 1, 1);"
      "ALTER TABLE target DELETE WHERE id IN (1, 2, 3) SETTINGS mutations_sync = 2");
  const clickhouse::TableDifferences found = warehouse().rebuild("mv").differences.at(0);
  EXPECT_THAT((std::array{found.added, found.removed, found.changed}), ElementsAre(3, 1, 1));
  EXPECT_NEAR(static_cast<double>(found.keys), 300'000, 3000);
  EXPECT_EQ(found.totals.at(0).before - found.totals.at(0).after, 3);
}

/// The statements are dealt out among this many tests, to keep each short.
constexpr int kill_tests = 3;

struct RebuildKilled : RebuildUnderKills, ::testing::WithParamInterface<int> {};

INSTANTIATE_TEST_SUITE_P(From, RebuildKilled, ::testing::Range(1, kill_tests + 1));

TEST_P(RebuildKilled, IsExactWhereverItIsKilledAmongWriters) {
  create(summing);
  project.write("interlock.yml", "clickhouse: {views: {mv: {key: id, batch_size: 2000}}}");
  const clickhouse::Options own = std::exchange(settings, {});
  std::mutex turn;
  keep_writing(2, [&](std::int64_t number) {
    std::this_thread::sleep_for(50ms);
    const std::lock_guard lock{turn};
    insert_late_row(number);
  });
  settings = own;
  int step = GetParam();
  for (bool was_killed = true; was_killed; step += kill_tests) {
    SCOPED_TRACE(step);
    was_killed = kill_at_statement(step, {"clickhouse", "rebuild", "mv"});
    insert_late_row(step);
    // Some runs also lose what Redis knew.
    if (step % 4 == 0) redis.call("DEL", "rebuild_click_house_materialized_view:mv");
    warehouse().rebuild("mv");
    const std::lock_guard lock{turn};
    expect_exact();
  }
  stop_writing();
  EXPECT_GT(step, 15);
  EXPECT_GT(writes, 2);
}

}  // namespace
}  // namespace interlock::test::rebuilds

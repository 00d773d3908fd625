// Rebuilds of materialized views.

#include <fmt/format.h>

#include "clickhouse/fixture.hpp"
#include "clickhouse/rebuild/rebuild_state.hpp"
#include "flags/flag_store.hpp"

namespace interlock::test {
namespace {

using namespace std::chrono_literals;
using Kind = clickhouse::RebuildResult::Kind;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

struct Target {
  const char* definition;
  const char* query;
  /// Gives what `SELECT count(), sum(n)` gives for the source.
  const char* totals;
};

constexpr Target summing{
    "(kind UInt8, rows UInt64, n UInt64) ENGINE = SummingMergeTree ORDER BY kind",
    "SELECT kind, count() AS rows, sum(n) AS n FROM events GROUP BY kind",
    "sum(rows), sum(n) FROM target"};
constexpr Target plain{"(id UInt64, n UInt64) ENGINE = MergeTree ORDER BY id",
                       "SELECT e.id AS id, twice / 2 AS n FROM events AS e",
                       "count(), sum(n) FROM target"};
constexpr Target aggregating{
    "(kind UInt8, rows AggregateFunction(count), n SimpleAggregateFunction(sum, UInt64)) ENGINE = "
    "AggregatingMergeTree ORDER BY kind",
    "WITH seen AS (SELECT * FROM events) SELECT kind, countState() AS rows, sum(n) AS n FROM seen "
    "GROUP BY kind",
    "countMerge(rows), sum(n) FROM target"};
constexpr Target replacing{"(id UInt64, n UInt64) ENGINE = ReplacingMergeTree(n) ORDER BY id",
                           "SELECT id, max(events.n) AS n FROM events GROUP BY id",
                           "count(), sum(n) FROM target FINAL"};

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
  /// Its id is below most of those that are there.
  void insert_late_row(std::int64_t number) {
    this->sql(fmt::format("INSERT INTO events VALUES ({}, {}, 5)", number * 2 + 1, number % 5));
  }
  void expect_exact() {
    EXPECT_EQ(this->value(std::string{"SELECT "} + target.totals),
              this->value("SELECT count(), sum(n) FROM events"));
    EXPECT_THAT(this->select("SHOW TABLES LIKE 'interlock_rebuild%'"), IsEmpty());
  }

  Target target{};
};

using Rebuild = RebuildOf<ClickHouseTest>;
using RebuildUnderKills = RebuildOf<PrivateClickHouseTest>;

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
  EXPECT_EQ(workers.cron_entries().at(0).cron, "*/10 * * * *");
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
  clickhouse::RebuildState state = clickhouse::RebuildState::load(redis.database(), "mv");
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
  const auto begin = [&] {
    ASSERT_EQ(warehouse().rebuild("mv", {.time_budget = 0s}).status, Kind::over_time);
  };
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
  sql("ALTER TABLE events DELETE WHERE kind = 1 SETTINGS mutations_sync = 2");
  warehouse().rebuild("mv");
  expect_exact();

  begin();
  EXPECT_EQ(warehouse().status().views[0].state, "rebuilding");
  warehouse().abandon_rebuild("mv");
  expect_exact();
}

TEST_F(Rebuild, RefusesByNameWhatItCannotMakeExact) {
  const auto expect_refusal = [&](const Target& kind, const char* cause) {
    create(kind);
    EXPECT_REFUSED(warehouse().rebuild("mv"), Error, cause);
  };
  const auto with_query = [](const char* query) { return Target{plain.definition, query, ""}; };
  expect_refusal(with_query("SELECT id, n FROM events LIMIT 5"), "with LIMIT");
  expect_refusal(with_query("SELECT id, sum(n) AS n FROM events GROUP BY id"), "with GROUP BY");
  expect_refusal(with_query("SELECT max(id) AS id FROM events"), "with max()");
  expect_refusal(with_query("SELECT id FROM events WHERE n IN (SELECT kind FROM events)"),
                 "2 times");
  expect_refusal(
      {replacing.definition, "SELECT id, countIf(kind = 1) AS n FROM events GROUP BY id", ""},
      "with countIf()");
  expect_refusal({summing.definition, "SELECT kind, uniq(id) AS n FROM events GROUP BY kind", ""},
                 "with uniq()");
  sql("CREATE TABLE latest (id UInt64) ENGINE = ReplacingMergeTree ORDER BY id; CREATE TABLE ids "
      "(id UInt64) ENGINE = MergeTree ORDER BY id; CREATE MATERIALIZED VIEW ids_mv TO ids AS "
      "SELECT id FROM latest");
  EXPECT_REFUSED(warehouse().rebuild("ids_mv"), Error, "merges rows away");
  expect_refusal({"(id UInt64, n UInt64) ENGINE = Log", plain.query, ""}, "has the engine Log");
  EXPECT_REFUSED(warehouse().rebuild("events"), Error, "not a materialized view");
  sql("CREATE MATERIALIZED VIEW own ENGINE = MergeTree ORDER BY id AS SELECT id FROM events");
  EXPECT_REFUSED(warehouse().rebuild("own"), Error, "no TO table");
  sql("CREATE MATERIALIZED VIEW second TO target AS SELECT id, n FROM events");
  expect_refusal(plain, "second writes to its target too");
  sql("DROP VIEW second; ALTER TABLE events MODIFY TTL toDate('2100-01-01') + kind");
  expect_refusal(plain, "--allow-ttl");
  EXPECT_REFUSED(warehouse().rebuild("mv", {.query = "SELECT id AS other FROM events"}), Error,
                 "does not take");
  EXPECT_THAT(select("SHOW TABLES LIKE 'interlock%'"), IsEmpty());
  warehouse().rebuild("mv", {.allow_ttl = true});
  expect_exact();
}

TEST_F(RebuildUnderKills, RedoesAPauseThatAWriterIgnored) {
  create(summing);
  std::int64_t next = 0;
  // The first lands in both the snapshot and the delta, and the second only in the old target.
  for (const char* moment : {"CREATE MATERIALIZED VIEW", "_delta_"}) {
    if (next > 0) {
      ASSERT_EQ(warehouse().rebuild("mv", {.time_budget = 0s}).status, Kind::over_time);
    }
    Proxy between{database.port()};
    between.delay_reply_to(moment);
    ChildOptions child = command({"clickhouse", "rebuild", "mv"});
    child.environment["CLICKHOUSE_URL"] = database.url_through(between);
    Program rebuild{child};
    ASSERT_EVENTUALLY(between.is_delaying());
    insert_late_row(next++);
    between.end_delay();
    EXPECT_TRUE(rebuild.wait().success());
    EXPECT_THAT(rebuild.errors(), HasSubstr("redone"));
    expect_exact();
  }
  EXPECT_EQ(warehouse().status().old_tables.size(), 2);
}

TEST_F(RebuildUnderKills, IsExactWhereverItIsKilledAmongWriters) {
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
  int step = 1;
  for (bool was_killed = true; was_killed; ++step) {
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
}  // namespace interlock::test

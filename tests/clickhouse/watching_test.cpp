// What `doctor`, the dashboard and an observer get from the module.

#include <fmt/format.h>

#include "cli/panels.hpp"
#include "clickhouse/fixture.hpp"

namespace interlock::test {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;

struct WatchingClickHouse : ClickHouseTest {
  WatchingClickHouse() {
    sql("CREATE TABLE builds (id UInt32) ENGINE = MergeTree ORDER BY id;"
        "CREATE TABLE copy (id UInt32) ENGINE = MergeTree ORDER BY id;"
        "CREATE MATERIALIZED VIEW mv TO copy AS SELECT id FROM builds");
  }

  void make_exact() const {
    for (const char* table : {"builds", "copy"}) {
      sql(fmt::format("ALTER TABLE {} MODIFY SETTING non_replicated_deduplication_window = 100",
                      table));
    }
  }
  std::string doctor() const { return cli({"doctor"}).text; }

  std::vector<std::pair<std::int64_t, std::int64_t>> steps;
  clickhouse::Observer observer{.progress = [this](std::int64_t done, std::int64_t total) {
    steps.emplace_back(done, total);
  }};
};

TEST_F(WatchingClickHouse, DoctorChecksMigrationsSyncsAndViewsAndChangesNothing) {
  pg().script("CREATE TABLE events (id int); INSERT INTO events VALUES (-1)");
  mark_as_events("events");
  project.write(
      "interlock.yml",
      "clickhouse: {syncs: {b: {events: events, table: builds}}, views: {mv: {}, gone: {}}}");
  migration("1_half", "INSERT INTO copy VALUES (1); DROP TABLE nothing");
  EXPECT_THAT(doctor(), AllOf(ContainsRegex("ok +clickhouse .*version [0-9]"),
                              ContainsRegex("warning +clickhouse migrations +pending: 1_half"),
                              ContainsRegex("failure +sync b .*MODIFY SETTING"),
                              ContainsRegex("ok +view mv"), ContainsRegex("failure +view gone")));
  make_exact();
  EXPECT_THAT(doctor(), ContainsRegex("ok +sync b .*1 event to send"));
  EXPECT_THAT(select("SHOW TABLES"), ElementsAre("builds", "copy", "mv"));
  EXPECT_THAT(rows(pg(), "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"),
              ElementsAre("events"));
  EXPECT_THAT(cli({"__complete", "clickhouse", "rebuild", ""}).text, "words\ngone\t\nmv\t\n");

  ASSERT_EQ(cli({"clickhouse", "sync", "b"}).code, 1);
  ASSERT_EQ(cli({"clickhouse", "migrate"}).code, 1);
  sql("ALTER TABLE builds MODIFY TTL toDate(id) + INTERVAL 1 DAY");
  EXPECT_THAT(doctor(), AllOf(ContainsRegex("warning +sync b .*1 row aside.*\n.*--retry-rejected"),
                              ContainsRegex("failure +clickhouse migrations .*half applied"),
                              ContainsRegex("warning +view mv .*\n.*allow_history_loss")));

  const ReservedPort nobody;
  settings.url = fmt::format("http://user:hunter2@127.0.0.1:{}", nobody.number());
  EXPECT_THAT(doctor(), AllOf(ContainsRegex("failure +clickhouse .*\n.*CLICKHOUSE_URL"),
                              ContainsRegex("ok +postgres"), Not(HasSubstr("hunter2"))));
}

TEST_F(WatchingClickHouse, PanelsNameTheWriterThatAMigrationWaitsFor) {
  add("Load", {.writes_to_clickhouse = true}, [&](Context&) { latch.wait(); });
  start_with_module();
  const std::string jid = enqueue("Load", 1).jid;
  Panels panels{clickhouse::extension(settings), redis.url()};
  ASSERT_EVENTUALLY_SHOWS(panels["Writers"], HasSubstr(jid + ") state=running"));

  migration("1_add", "INSERT INTO copy VALUES (1)");
  Program migrator{command({"clickhouse", "migrate"})};
  ASSERT_EVENTUALLY_SHOWS(panels["Writers"], HasSubstr("a pause waits for it"));
  ASSERT_EVENTUALLY_SHOWS(panels["Pause"], HasSubstr("writers are parked"));
  ASSERT_EVENTUALLY_SHOWS(panels["Migrations"], HasSubstr("name=add state=pending"));
  ASSERT_EVENTUALLY_SHOWS(migrator.errors(), HasSubstr("interlock: clickhouse migrate ("));
  latch.open();
  ASSERT_EVENTUALLY_SHOWS(panels["Migrations"], HasSubstr("state=applied"));
}

TEST_F(WatchingClickHouse, SyncsAndRebuildsTellHowFarTheyAre) {
  make_exact();
  pg().script("CREATE TABLE events AS SELECT generate_series(1, 400) AS id");
  mark_as_events("events");
  settings.syncs["b"] = {.events = "events", .table = "builds", .batch_size = 200};
  settings.views["mv"] = {.batch_size = 100};
  Panels panels{clickhouse::extension(settings), redis.url()};
  ASSERT_EVENTUALLY_SHOWS(panels["Syncs"], ContainsRegex("pending_events=400 .* lag_s=-"));
  warehouse().sync("b", observer);
  EXPECT_THAT(steps, ElementsAre(Pair(200, 400), Pair(400, 400)));
  ASSERT_EVENTUALLY_SHOWS(panels["Syncs"], ContainsRegex("pending_events=0 .* lag_s=0s"));
  pg().script("INSERT INTO events VALUES (401)");
  ASSERT_EVENTUALLY_SHOWS(panels["Syncs"], ContainsRegex("pending_events=1 .* lag_s=[1-9]"));

  warehouse().rebuild("mv", {.time_budget = 0s});
  ASSERT_EVENTUALLY_SHOWS(panels["Rebuilds"], ContainsRegex("state=rebuilding .* progress=25%"));
  steps.clear();
  warehouse().rebuild("mv", {}, observer);
  EXPECT_THAT(steps, AllOf(Contains(Pair(100, 400)), Contains(Pair(400, 400))));
  ASSERT_EVENTUALLY_SHOWS(panels["Old tables"], HasSubstr("rows=400"));
  steps.clear();
  warehouse().verify("mv", observer);
  EXPECT_THAT(steps, AllOf(Contains(Pair(0, 400)), Contains(Pair(400, 400))));
}

TEST(Panels, DoNotWaitForAServiceThatHangs) {
  const RedisServer redis;
  Latch latch;
  const FakeClickHouse hanging{[&](const std::string&) {
    latch.wait();
    return std::string{"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"};
  }};
  EXPECT_TRUE((Panels{clickhouse::extension(), redis.url()}.empty()));
  Panels panels{clickhouse::extension({.url = hanging.url()}), redis.url()};
  for (int view = 0; view < 3; ++view) {
    EXPECT_THAT(panels["Migrations"], HasSubstr("ClickHouse has not answered for"));
  }
  EXPECT_TRUE(eventually([&] { return panels["Writers"] == "No writer is running."; }));
  latch.open();
  ASSERT_EVENTUALLY_SHOWS(panels["Migrations"], HasSubstr("status 404"));
}

}  // namespace
}  // namespace interlock::test

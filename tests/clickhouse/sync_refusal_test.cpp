// Syncs that could go wrong, and stop instead.

#include <fmt/format.h>

#include "clickhouse/sync_fixture.hpp"
#include "clickhouse/two_nodes.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct UnsafeSync : SyncOf<PrivateClickHouseTest> {
  /// ClickHouse has had it for a minute, and PostgreSQL does not know that.
  void leave_a_batch_open(const std::string& url_settings = "") {
    finish_builds(50);
    Proxy between{database.port()};
    between.drop_reply_to("insert_deduplication_token");
    clickhouse::Options lossy = settings;
    lossy.url = database.url_through(between) + url_settings;
    EXPECT_THROW((clickhouse::Warehouse{lossy, redis.url()}.sync("builds")), OutcomeUnknown);
    pg().script("UPDATE interlock_clickhouse_batches SET sent_at = now() - interval '1 minute'");
  }

  std::string refusal() {
    const Ran ran = cli({"clickhouse", "sync", "builds"});
    EXPECT_EQ(ran.code, 1) << ran.text;
    return ran.text;
  }
};

TEST_F(UnsafeSync, LeavesATableAloneThatHoldsMoreThanEvents) {
  finish_builds(3);
  const std::vector<std::pair<const char*, const char*>> uses{
      {"ALTER TABLE build_events ADD UNIQUE (build_id);"
       "CREATE TABLE notes (id bigint REFERENCES build_events (build_id) ON DELETE CASCADE)",
       "DROP TABLE notes"},
      {"CREATE TRIGGER keep BEFORE DELETE ON build_events FOR EACH ROW EXECUTE FUNCTION "
       "suppress_redundant_updates_trigger()",
       "DROP TRIGGER keep ON build_events"},
      {"CREATE RULE keep AS ON DELETE TO build_events DO INSTEAD NOTHING",
       "DROP RULE keep ON build_events"}};
  for (const auto& [make, undo] : uses) {
    pg().script(make);
    EXPECT_REFUSED(warehouse().sync("builds"), Error, "write `mirror:`");
    pg().script(undo);
  }
  settings.syncs["again"] = settings.syncs["builds"];
  EXPECT_REFUSED(warehouse().sync("builds"), ConfigError, "which the sync again reads too");
  EXPECT_THAT(rows(pg(), "SELECT count(*) FROM build_events"), ElementsAre("3"));
}

TEST_F(UnsafeSync, EmptiesOnlyATableThatIsMarkedAsOneOfEvents) {
  finish_builds(3);
  pg().script("COMMENT ON TABLE build_events IS 'It''s a log.'");
  const std::string message = refusal();
  ASSERT_THAT(message, AllOf(HasSubstr("write `mirror:`"), HasSubstr("COMMENT ON")));
  EXPECT_THAT(rows(pg(), "SELECT count(*) FROM build_events"), ElementsAre("3"));
  pg().script(message.substr(message.find("COMMENT ON")));
  EXPECT_THAT(rows(pg(), "SELECT obj_description('build_events'::regclass)"),
              ElementsAre("It's a log. interlock:events"));
  warehouse().sync("builds");
  expect_each_build_once();
}

TEST_F(UnsafeSync, StopsForAFractionOfASecondThatItsColumnCannotHold) {
  finish_builds(1);
  const auto sync = [&](const std::string& type, const std::string& at) {
    sql(fmt::format("CREATE OR REPLACE TABLE times (at {}) ENGINE = MergeTree ORDER BY () {}", type,
                    window));
    settings.syncs["builds"] = {.events = "build_events",
                                .query = fmt::format("SELECT {} AS at FROM events", at),
                                .table = "times"};
    return warehouse().sync("builds");
  };
  const std::string at = "'2027-01-02 03:04:05.6789'::timestamptz";
  EXPECT_REFUSED(sync("DateTime", at), Error, "date_trunc");
  EXPECT_REFUSED(sync("Array(Nullable(DateTime64(3)))", "ARRAY[" + at + "]"), Error, "date_trunc");
  EXPECT_REFUSED(sync("Time", at + "::time"), Error, "Time64(6)");
  EXPECT_EQ(sync("DateTime('UTC')", "date_trunc('second', " + at + ")").records_inserted, 1);
  EXPECT_EQ(value("SELECT at FROM times"), "2027-01-02 03:04:05");

  finish_builds(1);
  EXPECT_EQ(sync("DateTime", at + "::text").records_rejected, 1);
  sync("DateTime", at);
  EXPECT_EQ(warehouse().retry_rejected("builds").records_rejected, 1);
}

TEST_F(UnsafeSync, TakesInheritedEventsAndNamesWhatAPublicationNeeds) {
  pg().script("CREATE TABLE older (extra text) INHERITS (build_events)");
  finish_builds(30);
  pg().script(
      "WITH moved AS (DELETE FROM build_events WHERE build_id < 20 RETURNING *) INSERT INTO older "
      "SELECT * FROM moved; CREATE PUBLICATION everything FOR ALL TABLES;"
      "ALTER TABLE build_events REPLICA IDENTITY FULL");
  const std::string message = refusal();
  ASSERT_THAT(message, HasSubstr("ALTER TABLE older REPLICA IDENTITY FULL"));
  EXPECT_THAT(cli({"clickhouse", "status"}).text, HasSubstr("REPLICA IDENTITY"));
  pg().script(message.substr(message.find("ALTER TABLE")));
  warehouse().sync("builds");
  expect_each_build_once();
  EXPECT_FALSE(warehouse().status().syncs[0].problem);
}

TEST_F(UnsafeSync, NamesAColumnThatTheQueryHasLost) {
  finish_builds(3);
  pg().script("ALTER TABLE builds DROP seconds");
  const std::string message = refusal();
  ASSERT_THAT(message, HasSubstr(R"(does not return "seconds")"));
  EXPECT_EQ(value("SELECT count() FROM builds"), "0");
  sql(message.substr(message.find("ALTER TABLE")));
  warehouse().sync("builds");
  expect_each_build_once();
}

TEST_F(UnsafeSync, RefusesAPartitionThatFollowsTheClock) {
  sql(fmt::format(
      "CREATE TABLE timed (id UInt64, project UInt8, seconds UInt32, at DateTime DEFAULT "
      "now(), day Date MATERIALIZED toDate(at)) ENGINE = MergeTree PARTITION BY day "
      "ORDER BY id {}",
      window));
  finish_builds(3);
  settings.syncs["builds"].table = "timed";
  EXPECT_REFUSED(warehouse().sync("builds"), Error,
                 R"(partitioned by "day", whose default changes)");
  settings.syncs["builds"].query =
      "SELECT builds.*, date_trunc('second', now()) AS at FROM events JOIN builds ON id = build_id";
  EXPECT_EQ(warehouse().sync("builds").records_inserted, 3);
}

TEST_F(UnsafeSync, StopsWhenAViewCouldPutARepeatIntoAnotherPartition) {
  const auto add_view = [&](std::string_view name, std::string_view part) {
    sql(fmt::format(
        "CREATE MATERIALIZED VIEW {} ENGINE = MergeTree PARTITION BY part ORDER BY id {} "
        "AS SELECT id, {} AS part FROM builds",
        name, window, part));
  };
  add_view("by_project", "project");
  leave_a_batch_open();
  warehouse().sync("builds");

  add_view("by_time", "toUnixTimestamp64Milli(now64())");
  leave_a_batch_open();
  EXPECT_THAT(refusal(), HasSubstr(R"(partitioned by "part", which may get another value)"));
  EXPECT_EQ(cli({"clickhouse", "sync", "builds", "--assume", "applied"}).code, 0);
  finish_builds(300);
  settings.syncs["builds"].workers = 3;
  warehouse().sync("builds");
  EXPECT_EQ(value("SELECT count(), (SELECT count() FROM by_project) FROM by_time"), "350|400");
  expect_each_build_once();
}

TEST_F(UnsafeSync, OverridesSettingsThatWouldDoubleOrDropRows) {
  const std::string profile = "&deduplicate_insert=disable&input_format_tsv_skip_first_lines=1";
  leave_a_batch_open(profile);
  settings.url += profile;
  finish_builds(50);
  warehouse().sync("builds");
  expect_each_build_once();
}

TEST_F(UnsafeSync, StopsWhenOthersHavePushedABatchOutOfTheWindow) {
  sql("ALTER TABLE builds MODIFY SETTING non_replicated_deduplication_window = 100");
  EXPECT_THAT(cli({"clickhouse", "sync", "builds", "--assume", "applied"}).text,
              HasSubstr("nothing to assume"));
  leave_a_batch_open();
  sql("INSERT INTO builds SELECT 1000 + number, 0, 0 FROM numbers(110) SETTINGS max_block_size = "
      "1, "
      "min_insert_block_size_rows = 1");
  builds += 110;
  sql("ALTER TABLE builds MODIFY SETTING non_replicated_deduplication_window = 10000");
  EXPECT_THAT(refusal(), AllOf(HasSubstr("window holds 100"), HasSubstr("--assume applied")));
  EXPECT_THAT(cli({"doctor"}).text, ContainsRegex("warning +sync builds .*could count twice"));
  warehouse().assume_batch("builds", clickhouse::BatchOutcome::applied);
  expect_each_build_once();
}

TEST_F(UnsafeSync, StopsWhenTheTableOfAnOpenBatchHasBeenReplaced) {
  leave_a_batch_open();
  sql("DROP VIEW totals_mv; CREATE TABLE fresh AS builds; EXCHANGE TABLES fresh AND builds");
  EXPECT_THAT(refusal(), HasSubstr("has been replaced since"));
  warehouse().assume_batch("builds", clickhouse::BatchOutcome::not_applied);
  expect_each_build_once();
}

TEST_F(UnsafeSync, StopsWhenAReplicatedWindowOfSecondsHasPassed) {
  // Replicated tables need Keeper, so a stand-in describes one. It loses each insert's answer.
  const FakeClickHouse replicated{[&](const std::string& request) {
    if (request.find("insert_deduplication_token") != std::string::npos) {
      return std::string{"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n"};
    }
    const auto has = [&](const char* text) { return request.find(text) != std::string::npos; };
    if (has("system.settings") || has("interlock_migrations")) return http_ok("");
    if (has("system.tables")) {
      return http_ok(
          "a\tb\tc\td\te\tf\tg\th\ti\nshop\tbuilds\tu\tReplicatedMergeTree\t\t\tid\t[]\t\n");
    }
    if (has("default_kind"))
      return http_ok("a\tb\tc\nid\tUInt64\t\nproject\tUInt8\t\nseconds\tUInt32\t\n");
    if (has("cloud_mode")) return http_ok("a\tb\tc\nshop\tAtomic\t0\n");

    return http_ok(has("_seconds") ? "a\n3600\n" : "a\n1000\n");
  }};
  settings.url = replicated.url();
  finish_builds(5);
  EXPECT_THROW(warehouse().sync("builds"), OutcomeUnknown);
  EXPECT_THROW(warehouse().sync("builds"), OutcomeUnknown);
  pg().script("UPDATE interlock_clickhouse_batches SET sent_at = now() - interval '1 hour'");
  EXPECT_REFUSED(warehouse().sync("builds"), Error, "remembers it for only 3600 seconds");
}

TEST_F(UnsafeSync, SendsWhatTheFirstSchemaStored) {
  pg().script(R"(
    CREATE TABLE interlock_schemas (name text PRIMARY KEY, version int NOT NULL);
    INSERT INTO interlock_schemas VALUES ('clickhouse', 1);
    CREATE TABLE interlock_clickhouse_batches (
      id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, token uuid NOT NULL DEFAULT gen_random_uuid(),
      sync text NOT NULL, target_database text NOT NULL, target_table text NOT NULL,
      columns text NOT NULL, rows text NOT NULL, created_at timestamptz NOT NULL DEFAULT now());
    CREATE TABLE interlock_clickhouse_rejects (
      id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, sync text NOT NULL, columns text NOT NULL,
      line text NOT NULL, error text NOT NULL, created_at timestamptz NOT NULL DEFAULT now());
    INSERT INTO interlock_clickhouse_rejects (sync, columns, line, error)
      VALUES ('builds', '`project`, `id`, `seconds`', E'1\t3\t1', 'it did not fit'))");
  const std::string token =
      pg().query(
              "INSERT INTO interlock_clickhouse_batches (sync, target_database, target_table, "
              "columns, rows) SELECT 'builds', $1, 'builds', '`id`, `project`, `seconds`', id || "
              "E'\\t1\\t1\\n' FROM generate_series(1, 2) AS id RETURNING token",
              database.name())[0]
          .text(0);
  ch.insert({"INSERT INTO builds FORMAT TabSeparated", {}, {{"insert_deduplication_token", token}}},
            "1\t1\t1\n");
  EXPECT_EQ(warehouse().status().syncs[0].open_batches, 2);
  EXPECT_EQ(warehouse().retry_rejected("builds").records_inserted, 1);
  builds = 3;
  expect_each_build_once();
}

TEST_F(Engine, ASyncOrAMirrorRefusesNodesThatDoNotShareItsTable) {
  const TwoNodes nodes;
  const PostgresServer server;
  postgres::Connection pg{server.url()};
  pg.script(
      "CREATE TABLE events (id int); INSERT INTO events VALUES (1);"
      "CREATE TABLE orders (id int PRIMARY KEY)");
  nodes.execute_on_both(
      fmt::format("CREATE TABLE plain (id Int32) ENGINE = MergeTree ORDER BY id {}", window));
  const clickhouse::Warehouse warehouse{
      {.url = nodes.url(),
       .database_url = server.url(),
       .syncs = {{"plain", {.events = "events", .table = "plain"}},
                 {"orders", {.table = "orders", .mirror = "orders"}}}},
      redis.url()};
  EXPECT_REFUSED(warehouse.sync("plain"), Error, "leads to 2 nodes");
  EXPECT_REFUSED(warehouse.install_mirror("orders"), Error, "ReplicatedReplacingMergeTree");
  nodes.execute_on_both(
      "CREATE TABLE orders (id Int32, _version UInt64, _deleted UInt8) ENGINE = "
      "ReplacingMergeTree(_version, _deleted) ORDER BY id");
  EXPECT_REFUSED(warehouse.install_mirror("orders"), Error, "leads to 2 nodes");
  EXPECT_THAT(rows(pg, "SELECT count(*), (SELECT count(*) FROM pg_trigger) FROM events"),
              ElementsAre("1|0"));
}

}  // namespace
}  // namespace interlock::test

// What others do to the tables while a rebuild is under way.

#include <future>

#include "clickhouse/rebuild_fixture.hpp"

namespace interlock::test::rebuilds {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr const char* windows =
    "ALTER TABLE events MODIFY SETTING non_replicated_deduplication_window = 100;"
    "ALTER TABLE target MODIFY SETTING non_replicated_deduplication_window = 100";

TEST_F(Rebuild, StartsAgainIfTheSourceChangesOtherThanByInserts) {
  sql("ALTER TABLE events MODIFY SETTING enable_block_number_column = 1, "
      "enable_block_offset_column = 1;"
      "CREATE TABLE other AS events; INSERT INTO other SELECT number, 1, 4 FROM numbers(1200)");
  create(summing);
  settings.views["mv"].batch_size = 1500;
  for (const char* change :
       {"ALTER TABLE events REPLACE PARTITION 1 FROM other",
        "ALTER TABLE events ATTACH PARTITION 1 FROM other",
        "UPDATE events SET n = 9 WHERE id = 5000 OR id = 7", "ALTER TABLE events DROP PARTITION 1",
        "TRUNCATE events; INSERT INTO events VALUES (1, 1, 1)"}) {
    SCOPED_TRACE(change);
    begin();
    sql(change);
    warehouse().rebuild("mv", {.accept_differences = true});
    expect_exact();
  }
}

TEST_F(Rebuild, KeepsItsWorkThroughMergesAndInserts) {
  create(summing);
  begin();
  insert_late_row(1);
  sql("OPTIMIZE TABLE events FINAL");
  std::string notes;
  warehouse().rebuild("mv", {}, {.note = [&](std::string_view note) { notes += note; }});
  EXPECT_THAT(notes, ::testing::Not(HasSubstr("again")));
  expect_exact();
}

TEST_F(Rebuild, AnInsertThatIsRetriedWithItsTokenCountsOnce) {
  create(summing);
  sql(windows);
  const auto insert = [&](const char* token) {
    sql(fmt::format(
        "INSERT INTO events SETTINGS insert_deduplication_token = '{}' VALUES (1, 1, 5)", token));
  };
  insert("before");
  begin();
  insert("before");
  insert("during");
  warehouse().rebuild("mv");
  insert("before");
  insert("during");
  EXPECT_EQ(value("SELECT count() FROM events"), "3002");
  expect_exact();
  EXPECT_EQ(value("SELECT sum(rows) FROM " + warehouse().status().old_tables.at(0).name), "2");
}

TEST_F(Rebuild, LeavesNothingBehindIfItsQueryFails) {
  create({plain.definition, "SELECT id, intDiv(1, id) AS n FROM events", ""});
  EXPECT_REFUSED(warehouse().rebuild("mv"), Error, "Division by zero");
  EXPECT_THAT(select("SHOW TABLES LIKE 'interlock%'"), IsEmpty());
}

TEST_F(Rebuild, KeepsItsTablesForAnInsertThatIsUnderWay) {
  create(summing);
  sql("CREATE TABLE overall (n UInt64) ENGINE = SummingMergeTree ORDER BY tuple();"
      "CREATE MATERIALIZED VIEW overall_mv TO overall AS SELECT sum(n) AS n FROM target");
  begin();
  auto insert = std::async(std::launch::async, [&] {
    ch.execute({"INSERT INTO events SELECT number, 1, 5 + sleep(3) FROM numbers(1)"});
  });
  ASSERT_EVENTUALLY(insert.wait_for(Duration{}) == std::future_status::ready ||
                    value("SELECT count() FROM system.processes WHERE query_kind = 'Insert' AND "
                          "current_database = currentDatabase() AND elapsed > 0.2") == "1");
  warehouse().abandon_rebuild("mv");
  EXPECT_NO_THROW(insert.get());
  EXPECT_EQ(value("SELECT sum(n) FROM overall"), "5");
  EXPECT_THAT(select("SHOW TABLES LIKE 'interlock%'"), IsEmpty());
}

TEST_F(Rebuild, SaysWhenAReplacingSourceWasUpdatedMeanwhile) {
  sql("CREATE OR REPLACE TABLE events (id UInt64, kind UInt8, n UInt32, deleted UInt8) ENGINE = "
      "ReplacingMergeTree(n, deleted) ORDER BY id;"
      "INSERT INTO events SELECT number, number % 5, 3, 0 FROM numbers(2000)");
  create(summing);
  const auto notes_after = [&](const std::string& row) {
    begin();
    sql("INSERT INTO events VALUES " + row);
    std::string notes;
    warehouse().rebuild("mv", {}, {.note = [&](std::string_view note) { notes += note; }});
    return notes;
  };
  EXPECT_THAT(notes_after("(5000, 1, 3, 0)"), ::testing::Not(HasSubstr("updated or deleted")));
  EXPECT_THAT(notes_after("(1, 1, 4, 0)"), HasSubstr("updated or deleted"));
  EXPECT_THAT(notes_after("(2, 2, 4, 1)"), HasSubstr("updated or deleted"));
}

TEST_F(Rebuild, WarnsAgainstRetryingAnInsertThatItHasMadeUpFor) {
  create(summing);
  sql(windows);
  const char* const warning = "do not retry it";
  EXPECT_THAT(cli({"clickhouse", "rebuild", "mv"}).text, HasSubstr(warning));
  EXPECT_THAT(cli({"clickhouse", "rebuild", "mv"}).text, ::testing::Not(HasSubstr(warning)));
}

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

TEST_F(RebuildBesideAStranger, RedoesWhatAnInsertDisturbed) {
  create(summing);
  for (const char* moment : {"CREATE MATERIALIZED VIEW", "EXCHANGE TABLES", "REPLACE PARTITION"}) {
    SCOPED_TRACE(moment);
    if (moment == std::string_view{"REPLACE PARTITION"}) sql(windows);
    const Ran ran = rebuild_with(moment, 1, [&] { insert(); });
    EXPECT_EQ(ran.code, 0);
    EXPECT_THAT(ran.text, HasSubstr("redone"));
    expect_exact();
  }
  EXPECT_EQ(warehouse().status().old_tables.size(), 3);
}

TEST_F(RebuildBesideAStranger, LeavesTheLiveTargetAsItWouldHaveBeenIfItGivesUp) {
  create(summing);
  begin();
  const Ran ran = rebuild_with("CREATE MATERIALIZED VIEW", 1000, [&] { insert(); });
  EXPECT_EQ(ran.code, 1);
  EXPECT_THAT(ran.text, HasSubstr("as it would have been"));
  EXPECT_EQ(value("SELECT sum(rows) FROM target"), value("SELECT count() - 3000 FROM events"));
  EXPECT_THAT(select("SHOW TABLES LIKE 'interlock%'"), IsEmpty());
}

TEST_F(RebuildBesideAStranger, NoticesAPartitionThatIsDroppedAfterTheReview) {
  create(summing);
  EXPECT_EQ(rebuild_with("_next_", 1, [&] { sql("ALTER TABLE events DROP PARTITION 1"); }).code, 0);
  expect_exact();
}

}  // namespace
}  // namespace interlock::test::rebuilds

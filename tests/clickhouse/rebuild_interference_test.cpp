// What others do to the tables while a rebuild is under way.

#include <future>

#include "clickhouse/rebuild_fixture.hpp"

namespace interlock::test::rebuilds {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;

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

TEST_F(Rebuild, TakesUpdatesOfAReplacingSourceAsIfTheyHadComeAfterIt) {
  const auto totals_after = [&](const char* change, bool is_during) {
    create_replacing_source("ReplacingMergeTree(n, deleted)");
    create(summing);
    std::string notes;
    if (is_during) {
      begin();
      sql(change);
    }
    warehouse().rebuild("mv", {}, {.note = [&](std::string_view note) { notes += note; }});
    if (!is_during) sql(change);
    return std::pair{select("SELECT * FROM target FINAL ORDER BY kind"), notes};
  };
  for (const auto& [change, is_update] : std::vector<std::pair<const char*, bool>>{
           {"INSERT INTO events VALUES (5000, 1, 3, 0)", false},
           {"INSERT INTO events VALUES (1, 2, 4, 0), (1999, 4, 4, 1), (3, 3, 2, 0);"
            "INSERT INTO events VALUES (1, 3, 5, 0); OPTIMIZE TABLE events FINAL",
            true}}) {
    SCOPED_TRACE(change);
    const auto [totals, notes] = totals_after(change, true);
    EXPECT_EQ(totals, totals_after(change, false).first);
    EXPECT_EQ(notes.find("updated or deleted") != std::string::npos, is_update);
  }
}

TEST_F(RebuildBesideAStranger, CountsAnInsertThatSpansTheSwapOnce) {
  create(summing);
  // It is the last statement before the swap of a target with a window.
  sql(windows);
  warehouse().rebuild("mv", {.assume_no_retries = true});
  std::future<void> slow;
  const Ran ran = rebuild_with("RENAME TABLE", 1, [&] {
    slow = std::async(std::launch::async, [&] {
      sql("INSERT INTO events SELECT number, 1, 5 + sleepEachRow(0.02) FROM numbers(100) SETTINGS "
          "max_block_size = 1, min_insert_block_size_rows = 1");
    });
    EXPECT_TRUE(eventually([&] { return value("SELECT count() FROM events") != "3000"; }));
  });
  slow.get();
  EXPECT_EQ(ran.code, 0) << ran.text;
  expect_exact();
}

TEST_F(RebuildBesideAStranger, MendsAnInsertThatTheSwapMiscounted) {
  create(summing);
  const Ran ran = rebuild_with("EXCHANGE TABLES", 1, [&] {
    // As if both of its views had found the new table, each under another name.
    sql("INSERT INTO events VALUES (1, 1, 5); INSERT INTO target VALUES (1, 1, 5)");
  });
  EXPECT_EQ(ran.code, 0) << ran.text;
  expect_exact();
}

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

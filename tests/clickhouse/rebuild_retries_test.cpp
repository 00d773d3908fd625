// Inserts that their writers retry, into a source that drops the repeats.

#include "clickhouse/rebuild_fixture.hpp"

namespace interlock::test::rebuilds {
namespace {

using clickhouse::RebuildStopped;
using ::testing::Contains;
using ::testing::HasSubstr;

class RebuildAndRetries : public RebuildBesideAStranger {
 protected:
  /// A target that is up to date.
  void create_with_windows(const Target& kind) {
    create(kind);
    warehouse().rebuild("mv");
    sql(windows);
  }
  void send(const char* token, const char* row = "(1, 1, 5)") {
    sql(fmt::format("INSERT INTO events SETTINGS insert_deduplication_token = '{}' VALUES {}",
                    token, row));
  }
  /// It reaches the source, and fails in the view.
  void send_half(const char* token) {
    sql("ALTER TABLE target ADD CONSTRAINT closed CHECK n = 0");
    EXPECT_THROW(send(token), clickhouse::Refused);
    sql("ALTER TABLE target DROP CONSTRAINT closed");
  }
};

TEST_F(RebuildAndRetries, AnInsertThatIsRetriedWithItsTokenCountsOnce) {
  create_with_windows(summing);
  send("before");
  begin();
  send("before");
  send("during");
  const std::string old_table = warehouse().rebuild("mv").old_table.value();
  send("before");
  send("during");
  EXPECT_EQ(value("SELECT count() FROM events"), "3002");
  expect_exact();
  EXPECT_EQ(value("SELECT sum(rows) FROM " + old_table), "3002");
}

TEST_F(RebuildAndRetries, StopsUntilAnInsertThatFailedInTheViewHasBeenRetried) {
  for (const auto& [kind, token] : {std::pair{summing, "first"}, {plain, "second"}}) {
    SCOPED_TRACE(kind.definition);
    create(kind);
    sql(windows);
    warehouse().rebuild("mv", {.assume_no_retries = true});
    send_half(token);
    EXPECT_THAT(warehouse().rebuild("mv", {.dry_run = true}).plan, Contains(HasSubstr("retried")));
    EXPECT_REFUSED(warehouse().rebuild("mv", {.accept_differences = true}), RebuildStopped,
                   "--assume-no-retries");
    send(token);
    warehouse().rebuild("mv");
    send(token);
    expect_exact();
  }
}

TEST_F(RebuildAndRetries, MakesUpForAFailedInsertIfNoRetryIsToCome) {
  create_with_windows(summing);
  send_half("first");
  EXPECT_EQ(cli({"clickhouse", "rebuild", "mv", "--assume-no-retries"}).code, 0);
  expect_exact();
  send_half("second");
  project.write("interlock.yml", "clickhouse: {views: {mv: {assume_no_retries: true}}}");
  EXPECT_EQ(cli({"clickhouse", "rebuild", "mv"}).code, 0);
  expect_exact();
}

TEST_F(RebuildAndRetries, GoesOnForATargetThatARepeatCannotChange) {
  create_with_windows(replacing);
  send_half("token");
  warehouse().rebuild("mv");
  send("token");
  expect_exact();
}

TEST_F(RebuildAndRetries, TrustsTheTableOfASyncUntilAnInsertFails) {
  pg();
  settings.syncs["events"] = {.events = "waiting", .table = "events"};
  create(summing);
  sql(windows);
  warehouse().rebuild("mv");
  expect_exact();
  send_half("token");
  EXPECT_REFUSED(warehouse().rebuild("mv"), RebuildStopped, "--assume-no-retries");
}

TEST_F(RebuildAndRetries, NoticesAnInsertThatFailsAfterTheReview) {
  create_with_windows(summing);
  const Ran ran = rebuild_with("_next_", 1, [&] {
    // The views run in no fixed order, so those of the rebuild are given the row by hand.
    const std::string delta = value("SHOW TABLES LIKE '%delta%'");
    const std::string tail = value("SHOW TABLES LIKE '%tail%'");
    send_half("token");
    sql(
        fmt::format("TRUNCATE {0}; TRUNCATE {1}; INSERT INTO {0} VALUES (1, 1, 5); INSERT INTO {1} "
                    "VALUES (1, 1, 5)",
                    delta, tail));
  });
  EXPECT_THAT(ran.text, HasSubstr("--assume-no-retries"));
  send("token");
  expect_exact();
}

TEST_F(RebuildAndRetries, StopsForARetryThatAReplacingSourceHides) {
  create_replacing_source("ReplacingMergeTree(n, deleted)");
  create_with_windows(summing);
  int next_id = 6000;
  const auto send_row = [&] {
    send("token", "(5000, 1, 3, 0)");
    // The source's parts must not give the retry away.
    sql(fmt::format("INSERT INTO events VALUES ({}, 1, 3, 0); OPTIMIZE TABLE events FINAL",
                    next_id++));
  };
  send_row();
  begin();
  send_row();
  EXPECT_REFUSED(warehouse().rebuild("mv"), RebuildStopped, "retried");
  EXPECT_THAT(rebuild_with("_next_", 1, send_row).text, HasSubstr("retried"));
  expect_exact();
  warehouse().rebuild("mv");
  expect_exact();
}

}  // namespace
}  // namespace interlock::test::rebuilds

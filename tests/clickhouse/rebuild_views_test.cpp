// Which views are rebuilt and verified, and what the others are told.

#include "clickhouse/rebuild_fixture.hpp"

namespace interlock::test::rebuilds {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr const char* averages = "(kind UInt8, n Float64) ENGINE = SummingMergeTree ORDER BY kind";

TEST_F(Rebuild, RefusesByNameWhatDependsOnBatchesOrderOrTime) {
  sql("CREATE TABLE kinds (kind UInt8, m UInt8) ENGINE = MergeTree ORDER BY kind;"
      "INSERT INTO kinds VALUES (1, 1), (1, 2);"
      "CREATE TABLE latest AS kinds ENGINE = ReplacingMergeTree ORDER BY kind");
  const std::vector<Target> refusals{
      {plain.definition, "SELECT id, n FROM events LIMIT 5", "with LIMIT"},
      {plain.definition, "SELECT id, sum(n) AS n FROM events GROUP BY id", "with GROUP BY"},
      {plain.definition, "SELECT id FROM events WHERE n IN (SELECT kind FROM events)", "twice"},
      {plain.definition,
       "WITH e AS (SELECT * FROM events) SELECT id FROM e WHERE n IN (SELECT kind FROM e)",
       "twice"},
      {plain.definition, "SELECT id FROM events WHERE toDate(n) IN (today(), yesterday())",
       "today()"},
      {plain.definition, "SELECT id FROM events SETTINGS max_rows_to_read = 9", "max_rows_to_read"},
      {plain.definition, "SELECT id, m AS n FROM events JOIN latest USING kind", "add FINAL"},
      {plain.definition, "SELECT id, m AS n FROM events LEFT ANY JOIN kinds USING kind",
       "several rows"},
      {plain.definition, "SELECT id FROM events INNER ANY JOIN kinds USING kind", "ANY INNER JOIN"},
      {averages, "SELECT kind, sum(events.n) / count() AS n FROM events GROUP BY kind",
       "from sum()"},
      {averages,
       "SELECT kind, count() AS n FROM (SELECT DISTINCT kind, n FROM events) GROUP BY kind",
       "DISTINCT"},
      {"(kind UInt8, n SimpleAggregateFunction(sum, UInt64)) ENGINE = AggregatingMergeTree ORDER "
       "BY kind",
       "SELECT kind, uniqExact(id) AS n FROM events GROUP BY kind", "uniqExact()"},
      {"(kind UInt8, n UInt64 DEFAULT 1) ENGINE = SummingMergeTree ORDER BY kind",
       "SELECT kind FROM events GROUP BY kind", "once for each batch"},
      {"(kind UInt8, id SimpleAggregateFunction(anyLast, UInt64)) ENGINE = AggregatingMergeTree "
       "ORDER BY kind",
       "SELECT kind, anyLast(id) AS id FROM events GROUP BY kind", "tie in anyLast(id)"},
      {"(kind UInt8, label String) ENGINE = SummingMergeTree ORDER BY kind",
       "SELECT kind, toString(id) AS label FROM events", "differ in label"},
      {"(id UInt64, at DateTime64 DEFAULT now64()) ENGINE = ReplacingMergeTree(at) ORDER BY id",
       "SELECT id FROM events", "now64()"},
      {"(kind UInt8, id UInt64) ENGINE = ReplacingMergeTree ORDER BY kind",
       "SELECT kind, id FROM events", "inserted last"},
      {replacing.definition, "SELECT id, countIf(kind = 1) AS n FROM events GROUP BY id",
       "countIf()"},
      {"(kind UInt8, day Date) ENGINE = ReplacingMergeTree(day) ORDER BY kind",
       "SELECT kind, max(toDateTime(id)) AS day FROM events GROUP BY kind", "has the type Date"},
      {"(kind UInt8, n SimpleAggregateFunction(min, UInt32)) ENGINE = AggregatingMergeTree "
       "PARTITION BY n % 2 ORDER BY kind",
       "SELECT kind, min(n) AS n FROM events GROUP BY kind", "partition key n % 2"},
      {"(kind UInt8, n UInt64, half Float64 MATERIALIZED n / 2) ENGINE = SummingMergeTree(n) ORDER "
       "BY kind",
       "SELECT kind, count() AS n FROM events GROUP BY kind", "make it an ALIAS"},
      {summing.definition, "SELECT kind, toUInt8(count()) AS n FROM events GROUP BY kind",
       "from UInt64 to UInt8"},
      {"(kind UInt8, n Nullable(Int64)) ENGINE = SummingMergeTree ORDER BY kind",
       "SELECT kind, sum(nullIf(id, 0)) - count() AS n FROM events GROUP BY kind", "write ifNull"},
      {"(id UInt64, n UInt64) ENGINE = Log", plain.query, "has the engine Log"}};
  for (const Target& each : refusals) {
    SCOPED_TRACE(each.query);
    create(each);
    EXPECT_REFUSED(warehouse().rebuild("mv", {.dry_run = true}), Error, each.totals);
  }
  for (const Target& each : {refusals.at(9), refusals.at(13)}) {
    create(each);
    EXPECT_REFUSED(warehouse().rebuild("mv"), Error, each.totals);
    EXPECT_REFUSED(warehouse().verify("mv"), Error, "cannot be verified");
  }
  create(plain);
  EXPECT_REFUSED(warehouse().rebuild("mv", {.query = "SELECT id, 1 AS other FROM events"}), Error,
                 "does not take");
  EXPECT_REFUSED(warehouse().rebuild("events"), Error, "not a materialized view");
  sql("CREATE MATERIALIZED VIEW own ENGINE = MergeTree ORDER BY id AS SELECT id FROM target");
  EXPECT_REFUSED(warehouse().rebuild("own"), Error, "no TO table");
  EXPECT_REFUSED(warehouse().rebuild("mv"), Error, "--skip-dependents");
  EXPECT_THAT(select("SHOW TABLES LIKE 'interlock%'"), IsEmpty());
  warehouse().rebuild("mv", {.skip_dependents = true});
  expect_exact();
}

TEST_F(Rebuild, ReadsAReplacingSourceByItsLogicalContent) {
  sql("CREATE TABLE users (id UInt64, version UInt8, deleted UInt8) ENGINE = "
      "ReplacingMergeTree(version, deleted) PARTITION BY version ORDER BY id;"
      "CREATE TABLE counted (n UInt64) ENGINE = SummingMergeTree ORDER BY tuple();"
      "CREATE TABLE copied AS users;"
      "CREATE MATERIALIZED VIEW counted_mv TO counted AS SELECT count() AS n FROM users;"
      "CREATE MATERIALIZED VIEW copied_mv TO copied AS SELECT * FROM users;"
      "INSERT INTO users SELECT number, 1, 0 FROM numbers(30);"
      "INSERT INTO users SELECT number, 2, number < 5 FROM numbers(15)");
  settings.views = {{"counted_mv", {.batch_size = 10}}};
  EXPECT_FALSE(warehouse().verify("counted_mv").matches());
  EXPECT_EQ(warehouse()
                .rebuild("counted_mv", {.accept_differences = true})
                .differences.at(0)
                .totals.at(0)
                .before,
            45);
  EXPECT_EQ(value("SELECT sum(n) FROM counted"), "25");

  warehouse().rebuild("copied_mv");
  sql("INSERT INTO users VALUES (0, 1, 0)");
  EXPECT_EQ(value("SELECT count() FROM copied FINAL"), "25") << "a late version stays deleted";
  EXPECT_TRUE(warehouse().verify("copied_mv").matches());
}

TEST_F(Rebuild, FillsEveryKindOfColumnAsTheLiveViewDoes) {
  sql("CREATE TABLE target (id UInt64, n UInt64 MATERIALIZED 7, kind UInt8 EPHEMERAL, label String "
      "DEFAULT toString(kind), next UInt64 ALIAS id + 1, last UInt64 MATERIALIZED next) ENGINE = "
      "MergeTree ORDER BY id");
  ch.execute({"CREATE MATERIALIZED VIEW mv TO target AS SELECT * FROM events",
              {},
              {{"allow_materialized_view_with_bad_select", "1"}}});
  sql("ALTER TABLE events ADD COLUMN extra UInt8;"
      "ALTER TABLE events MODIFY SETTING enable_block_number_column = 1, "
      "enable_block_offset_column = 1;"
      "INSERT INTO events VALUES (1, 4, 5, 0), (2, 4, 5, 0); UPDATE events SET n = 6 WHERE id = 2");
  const char* const reading =
      "SELECT id, n, label, last FROM target WHERE id IN (1, 2) ORDER BY id";
  EXPECT_THAT(select(reading), ElementsAre("1|5|4|2", "2|5|4|3"));
  warehouse().rebuild("mv");
  EXPECT_THAT(select(reading), ElementsAre("1|5|4|2", "2|6|4|3"));
  EXPECT_TRUE(warehouse().verify("mv").matches());
}

TEST_F(Rebuild, DoesNotBringBackWhatTheTargetsTtlHasRemoved) {
  create({"(day Date, n UInt64) ENGINE = SummingMergeTree ORDER BY day TTL day + INTERVAL 1 YEAR",
          "SELECT toDate(if(kind = 0, '2100-01-01', '2001-01-01')) AS day, n FROM events", ""});
  warehouse().rebuild("mv");
  EXPECT_EQ(value("SELECT sum(n) FROM target"), "1800");
  EXPECT_TRUE(warehouse().verify("mv").matches());
}

TEST_F(Rebuild, DoesSeveralViewsAndAChainTogether) {
  sql("CREATE TABLE refunds (kind UInt8, n UInt32) ENGINE = MergeTree ORDER BY kind;"
      "INSERT INTO refunds VALUES (1, 10);"
      "CREATE TABLE target (kind UInt8, label String, n UInt64, refunded UInt64) ENGINE = "
      "SummingMergeTree ORDER BY kind;"
      "CREATE TABLE overall (n UInt64, refunded UInt64) ENGINE = SummingMergeTree ORDER BY tuple();"
      "CREATE MATERIALIZED VIEW mv TO target AS SELECT kind, any(toString(kind)) AS label, sum(n) "
      "AS "
      "n, 0 AS refunded FROM events GROUP BY kind;"
      "CREATE MATERIALIZED VIEW refunds_mv TO target AS SELECT kind, toString(kind) AS label, n AS "
      "refunded FROM refunds;"
      "CREATE MATERIALIZED VIEW overall_mv TO overall AS SELECT sum(n) AS n, sum(refunded) AS "
      "refunded FROM target");
  begin();
  insert_late_row(1);
  sql("INSERT INTO refunds VALUES (1, 20)");
  EXPECT_EQ(warehouse().rebuild("mv").differences.size(), 2);
  insert_late_row(2);
  EXPECT_EQ(value("SELECT * FROM target FINAL WHERE kind = 1"), "1|1|1805|30");
  EXPECT_EQ(value("SELECT sum(n), sum(refunded) FROM overall"), "9010|30");
  EXPECT_TRUE(warehouse().verify("refunds_mv").matches());

  sql("ALTER TABLE overall_mv MODIFY QUERY SELECT count() AS n FROM target");
  EXPECT_REFUSED(warehouse().rebuild("mv"), Error, "overall_mv");
}

TEST_F(Rebuild, VerifyOnlyReadsAndDoesNotJudgeEstimates) {
  create(
      {"(kind UInt8, q AggregateFunction(quantileTDigest, UInt64), f SimpleAggregateFunction(sum, "
       "Float64)) ENGINE = AggregatingMergeTree ORDER BY kind",
       "SELECT kind, quantileTDigestState(id) AS q, sum(id / 7) AS f FROM events GROUP BY kind",
       ""});
  warehouse().rebuild("mv");
  sql("TRUNCATE target; INSERT INTO target SELECT kind, quantileTDigestState(id + 1), sum(id / 7) "
      "FROM events GROUP BY kind");
  settings.url += "&readonly=2";
  const Ran ran = cli({"clickhouse", "verify", "mv"});
  EXPECT_EQ(ran.code, 1);
  EXPECT_THAT(ran.text, HasSubstr("cannot be judged: it differs only in the estimates of q"));
}

}  // namespace
}  // namespace interlock::test::rebuilds

// What the comparison sees inside states, maps and keys: for `verify`, and for the stops.

#include "clickhouse/rebuild_fixture.hpp"

namespace interlock::test::rebuilds {
namespace {

using clickhouse::RebuildStopped;

class RebuildContents : public Rebuild {
 protected:
  /// A target with the one column `x`, which the live view has filled in several batches.
  void create_with(const std::string& aggregate, std::string type = "") {
    if (type.empty()) type = value(fmt::format("SELECT toTypeName({}) FROM events", aggregate));
    sql(fmt::format(
        "DROP VIEW IF EXISTS mv; TRUNCATE events; CREATE OR REPLACE TABLE target (kind UInt8, x "
        "{}) "
        "ENGINE = AggregatingMergeTree ORDER BY kind;"
        "CREATE MATERIALIZED VIEW mv TO target AS SELECT kind, {} AS x FROM events GROUP BY kind;"
        "INSERT INTO events SELECT 999 - number, number % 2, 3 FROM numbers(400);"
        "INSERT INTO events SELECT number, number % 2, 3 FROM numbers(600)",
        type, aggregate));
  }
  void delete_a_fifth() {
    sql("ALTER TABLE events DELETE WHERE id >= 800 SETTINGS mutations_sync = 2");
  }
};

TEST_F(RebuildContents, VerifyTellsStatesWithOneValueApart) {
  // Each with a state of other contents that is finalized to the same value.
  for (const auto& [right, wrong] : std::vector<std::pair<std::string, std::string>>{
           {"avgState(n)", "avgStateIf(n, id < 500)"},
           {"avgState(toNullable(n / 7))", "avgState(if(id < 500, n / 7, NULL))"},
           {"avgState(toDecimal64(n, 2))", "avgStateIf(toDecimal64(n, 2), id < 500)"},
           {"varPopState(n)", "varPopState(toUInt32(n + 1))"},
           {"varPopState(toFloat32(n))", "varPopState(toFloat32(n + 1))"},
           {"groupBitmapIfState(id, n > 0)", "groupBitmapIfState(id + 1, n > 0)"},
           {"quantileTimingState(id % 5)", "quantileTimingState(toUInt8(2))"},
           {"uniqExactState(id)", "uniqExactState(id + 1)"},
           {"uniqExactState(toString(id))", "uniqExactState(toString(id + 1))"},
           {"uniqState(id)", "uniqState(id + 1)"},
           {"uniqCombinedState(id)", "uniqCombinedState(id + 1)"},
           {"groupBitmapState(id)", "groupBitmapState(id + 1)"},
           {"quantileState(0.5)(id % 5)", "quantileState(0.5)(toUInt8(2))"},
           {"quantilesExactState(0.5)(id % 5)", "quantilesExactState(0.5)(toUInt8(2))"},
           {"quantileBFloat16State(id % 5)", "quantileBFloat16State(toUInt8(2))"},
           {"quantileExactWeightedState(id % 5, n)", "quantileExactWeightedState(toUInt8(2), n)"},
           {"avgWeightedState(n / 7, id / 3)", "avgWeightedState(n / 7, id / 9)"},
           {"argMaxState(n, id)", "argMaxState(n, id + 1)"}}) {
    SCOPED_TRACE(right);
    create_with(right);
    EXPECT_TRUE(warehouse().verify("mv").matches());
    const char* const reading =
        "SELECT toString(finalizeAggregation(x)) FROM target FINAL WHERE kind = 1";
    const double before = std::strtod(value(reading).c_str(), nullptr);
    sql(fmt::format("TRUNCATE target; INSERT INTO target SELECT kind, {} FROM events GROUP BY kind",
                    wrong));
    ASSERT_NEAR(std::strtod(value(reading).c_str(), nullptr), before, 1e-12);
    EXPECT_FALSE(warehouse().verify("mv").matches());
  }
}

TEST_F(RebuildContents, StopsForWhatStatesMapsAndArraysWouldLose) {
  for (const auto& [aggregate, type, reason] : std::vector<std::array<std::string, 3>>{
           {"avgState(n)", "", "20% of the total of rows behind x"},
           {"quantileState(0.5)(n)", "", "20% of the total of rows behind x"},
           {"avgIfState(id, toNullable(n) > 0)", "", "20% of the total of rows behind x"},
           {"sumMapState([kind], [n])", "", "20% of the total of x"},
           {"sumMap(map(kind, toUInt64(n)))", "SimpleAggregateFunction(sumMap, Map(UInt8, UInt64))",
            "20% of the total of x"},
           {"sumForEachState([n, 1])", "", "20% of the total of x"},
           {"quantileDDState(0.01, 0.5)(id)", "", "no total to show"},
           {"maxState(id)", "", "no total to show"}}) {
    SCOPED_TRACE(aggregate);
    create_with(aggregate, type);
    delete_a_fifth();
    EXPECT_REFUSED(warehouse().rebuild("mv"), RebuildStopped, reason);
  }
}

TEST_F(RebuildContents, JudgesStatesWhoseBytesDependOnOrderByTheirRows) {
  for (const char* aggregate :
       {"quantileTDigestState(id)", "quantilesTDigestWeightedState(0.5, 0.9)(toNullable(id), 1)",
        "quantileBFloat16State(id)", "quantileExactWeightedState(id / 2, 1)",
        "quantileDeterministicState(id, id)", "quantileGKState(100)(id)", "quantileTimingState(id)",
        "quantileTimingIfState(id, id % 100 < 2)", "avgWeightedState(id / 7, 1.0)",
        "avgWeightedState(id, 1)", "avgWeightedState(id, toInt8(1))"}) {
    SCOPED_TRACE(aggregate);
    create_with(aggregate);
    const clickhouse::TableDifferences same = warehouse().rebuild("mv").differences.at(0);
    EXPECT_EQ(same.changed, 0);
    EXPECT_THAT(same.totals.at(0).after, ::testing::AnyOf(1000, 20));
    delete_a_fifth();
    EXPECT_REFUSED(warehouse().rebuild("mv"), RebuildStopped, "20% of the total of rows behind x");
  }
}

TEST_F(RebuildContents, AsksForConsentWhereAStateHoldsHistory) {
  sql("ALTER TABLE events MODIFY TTL toDate('2100-01-01') + kind");
  for (const char* aggregate : {"quantileState(0.5)(n)", "quantileTDigestState(n)"}) {
    create_with(aggregate);
    delete_a_fifth();
    EXPECT_REFUSED(warehouse().rebuild("mv", {.accept_differences = true}), RebuildStopped,
                   "--allow-history-loss");
  }
}

TEST_F(RebuildContents, GoesOnIfAStateOnlyGainsRows) {
  create_with("avgState(id)");
  sql("TRUNCATE target; INSERT INTO events VALUES (5000, 0, 1), (5001, 1, 1)");
  EXPECT_EQ(warehouse().rebuild("mv").differences.at(0).totals.at(0).after, 1002);
}

TEST_F(RebuildContents, DoesNotSetGainsAgainstLosses) {
  create({"(kind UInt8, n Int64) ENGINE = SummingMergeTree ORDER BY kind",
          "SELECT kind, n FROM events", ""});
  warehouse().rebuild("mv");
  sql("INSERT INTO target VALUES (1, 100000), (2, -100000)");
  EXPECT_REFUSED(warehouse().rebuild("mv"), RebuildStopped, "of the total of n");

  create({"(kind UInt8, name String) ENGINE = MergeTree ORDER BY kind",
          "SELECT kind, toString(id) AS name FROM events", ""});
  sql("INSERT INTO target SELECT kind, toString(id + (id < 750000)) FROM events");
  const clickhouse::Verification found = warehouse().verify("mv");
  EXPECT_EQ(found.missing, 750);
  EXPECT_EQ(found.unexpected, 750);
  EXPECT_REFUSED(warehouse().rebuild("mv"), RebuildStopped, "25% of the total of rows");
}

TEST_F(RebuildContents, AcceptsAnotherTimeZoneAndNullsThatMergesSkip) {
  create_with("max((toDateTime(id, 'Asia/Tokyo'), n))",
              "SimpleAggregateFunction(max, Tuple(DateTime, UInt32))");
  EXPECT_TRUE(warehouse().verify("mv").matches());
  const std::string query = "anyLast(if(id < 5, toString(kind), NULL))";
  create_with(query, "SimpleAggregateFunction(anyLast, Nullable(String))");
  EXPECT_EQ(warehouse().rebuild("mv").differences.at(0).changed, 0);

  const std::string select = fmt::format("SELECT kind, {} AS x FROM events GROUP BY kind", query);
  create({"(kind UInt8, x Nullable(String)) ENGINE = SummingMergeTree ORDER BY kind",
          select.c_str(), ""});
  EXPECT_REFUSED(warehouse().verify("mv"), Error, "tie in anyLast");
}

}  // namespace
}  // namespace interlock::test::rebuilds

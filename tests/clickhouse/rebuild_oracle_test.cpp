// Generated views against an oracle: the live view, fed the same rows in several batchings.

#include <iostream>

#include "clickhouse/fixture.hpp"
#include "clickhouse/rebuild/ambiguity.hpp"
#include "clickhouse/rebuild/unfit.hpp"
#include "clickhouse/rebuild_generator.hpp"

namespace interlock::test {
namespace {

namespace rebuild = clickhouse::rebuild;

constexpr int seeds = 8;
constexpr int views_for_each_seed = 40;
/// The others skip the pauses and the swap, which are the same for every query.
constexpr std::size_t whole_rebuild_every = 16;

struct Accepted {
  GeneratedView view;
  std::string name;
  std::string rebuilt{};
};

class RebuildOracle : public ClickHouseTest, public ::testing::WithParamInterface<int> {
 protected:
  std::string contents(const Accepted& each) const {
    const bool merges = each.view.target.find("= MergeTree") == std::string::npos;
    return value(fmt::format("SELECT arraySort(groupArray(toString(tuple({})))) FROM {}_target{}",
                             each.view.reading, each.name, merges ? " FINAL" : ""));
  }

  /// Returns the refusal, if there is one.
  std::optional<std::string> fill(const std::string& name) const {
    try {
      const rebuild::Plan plan = rebuild::Plan::judge(ch, settings, {name, {}, false});
      const rebuild::View& view = plan.own_view();
      std::string source = view.source.table.name.sql();
      rebuild::check_ambiguity(ch, plan.stages[0], [&](const rebuild::View&) { return source; });
      const std::string key = view.source.merging == rebuild::Merging::combining ? "k" : "id";
      for (const char* range : {" < 2", " >= 2"}) {
        ch.execute(view.fill(name + "_target", view.select(source, key + range)));
      }
    } catch (const rebuild::Unfit& cause) {
      return cause.what();
    }
    return std::nullopt;
  }

  void feed(int batches, const std::vector<Accepted>& accepted) const {
    std::string emptying =
        "TRUNCATE plain PARALLEL WITH TRUNCATE replacing PARALLEL WITH TRUNCATE summing";
    for (const Accepted& each : accepted)
      emptying += " PARALLEL WITH TRUNCATE " + each.name + "_target";
    sql(emptying);
    for (const char* source : {"plain", "replacing", "summing"}) {
      for (int batch = 0; batch < batches; ++batch) {
        sql(
            fmt::format("INSERT INTO {0} SELECT * FROM facts WHERE cityHash64(id, {1}) % {1} = {2} "
                        "ORDER BY sipHash64(id, {1})",
                        source, batches, batch));
      }
    }
  }
};

TEST_P(RebuildOracle, EachViewMatchesItOrIsRefused) {
  sql(generated_schema);
  sql(generated_history);
  std::mt19937 random{static_cast<unsigned>(GetParam())};
  std::vector<Accepted> accepted;
  int common = 0;
  for (int number = 0; number < views_for_each_seed; ++number) {
    Accepted each{generate_view(random), fmt::format("v{}", number)};
    SCOPED_TRACE(each.view.query + " INTO " + each.view.target);
    sql(fmt::format(
        "CREATE TABLE {0}_target {1}; CREATE MATERIALIZED VIEW {0} TO {0}_target AS {2}", each.name,
        each.view.target, each.view.query));
    common += each.view.is_common ? 1 : 0;
    if (const auto refusal = fill(each.name)) {
      EXPECT_FALSE(each.view.is_common) << *refusal;
      sql("DROP VIEW " + each.name);
      continue;
    }
    if (accepted.size() % whole_rebuild_every == 0) {
      sql(fmt::format("TRUNCATE {}_target", each.name));
      settings.views = {{each.name, {.batch_size = 30}}};
      warehouse().rebuild(each.name);
      EXPECT_TRUE(warehouse().verify(each.name).matches());
    }
    each.rebuilt = contents(each);
    accepted.push_back(std::move(each));
  }
  for (const int batches : {1, 2, 5}) {
    feed(batches, accepted);
    for (const Accepted& each : accepted) {
      EXPECT_EQ(each.rebuilt, contents(each))
          << each.view.query << " INTO " << each.view.target << " in " << batches << " batches";
    }
  }
  std::cout << fmt::format("Accepted {} of {} views, the {} common ones among them.\n",
                           accepted.size(), views_for_each_seed, common);
  EXPECT_GT(common, views_for_each_seed / 8);
  EXPECT_GT(std::ssize(accepted), common);
}

INSTANTIATE_TEST_SUITE_P(Seed, RebuildOracle, ::testing::Range(0, seeds));

}  // namespace
}  // namespace interlock::test

#include "clickhouse/rebuild_generator.hpp"

#include <cstring>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace interlock::test {

const char* const generated_schema = R"sql(
CREATE TABLE facts ENGINE = MergeTree ORDER BY id AS SELECT
  number AS id, toUInt8(number % 4) AS k, concat('n', toString(k)) AS name,
  ['new', 'busy', 'done'][intHash32(number) % 3 + 1] AS status,
  toInt32(intHash32(number) % 41 - 30) AS v, toUInt32(intHash64(number) % 9 + 1) AS u, number / 4 AS f,
  if(number % 3 = 0, NULL, toUInt32(number)) AS maybe, toDateTime(1700000000 + number * 5000) AS at,
  toUInt32(100 + number * 7 % 48) AS version, arrayMap(x -> toString(x), range(number % 3)) AS tags,
  toUInt8(0) AS deleted
FROM numbers(48);
CREATE TABLE plain AS facts ENGINE = MergeTree PARTITION BY k % 2 ORDER BY (status, id);
ALTER TABLE plain ADD COLUMN twice UInt64 MATERIALIZED 2 * u;
CREATE TABLE replacing AS plain ENGINE = ReplacingMergeTree(version, deleted) PARTITION BY k % 2 ORDER BY id;
CREATE TABLE summing AS plain ENGINE = SummingMergeTree((u, v)) ORDER BY (k, name, status);
CREATE TABLE kinds ENGINE = MergeTree ORDER BY kind AS
SELECT toUInt8(number * 2) AS kind, concat('t', toString(number)) AS title FROM numbers(4);
)sql";

const char* const generated_history = R"sql(
INSERT INTO plain SELECT * FROM facts;
INSERT INTO summing SELECT * FROM facts;
INSERT INTO replacing SELECT * FROM facts;
INSERT INTO replacing SELECT * REPLACE (toUInt8(k + 1) AS k, u + 50 AS u, 1 AS version) FROM facts WHERE id % 3 = 0;
INSERT INTO replacing SELECT * REPLACE (id + 100 AS id) FROM facts WHERE id < 9;
INSERT INTO replacing SELECT * REPLACE (id + 100 AS id, 999 AS version, 1 AS deleted) FROM facts WHERE id < 9;
)sql";

namespace {

/// What people commonly write, and the rest, which may be sound or not.
template <class Item>
struct Choices {
  std::vector<Item> common;
  std::vector<Item> other;
};

struct Output {
  const char* expression;
  const char* type;
};

struct Family {
  const char* engine;
  bool is_grouped;
  Choices<Output> outputs;
  /// The one that it always has, as `w`.
  Output version{};
};

const Choices<const char*> sources{{"plain", "plain", "replacing"}, {"summing", "replacing"}};

const Choices<const char*> inputs{
    {"{}", "{}", "{} LEFT JOIN kinds ON kind = k", "{} JOIN kinds ON kind = k",
     "{} LEFT ANY JOIN kinds ON kind = k", "(SELECT *, twice FROM {} WHERE u > 2)"},
    {"{} ARRAY JOIN tags AS tag", "{} INNER ANY JOIN kinds ON kind = k",
     "{} RIGHT JOIN kinds ON kind = k", "{} FULL JOIN kinds ON kind = k",
     "{} LEFT ANTI JOIN kinds ON kind = k", "{} CROSS JOIN kinds",
     "(SELECT *, twice FROM {} ORDER BY id LIMIT 7)", "(SELECT *, twice FROM {} LIMIT 1 BY status)",
     "(SELECT DISTINCT *, twice FROM {})"}};

const Choices<const char*> filters{
    {"1", "1", "status != 'new'", "k IN (SELECT kind FROM kinds)", "k % 2 = 0"},
    {"at < now()", "rand() % 2 = 0", "rowNumberInAllBlocks() < 9",
     "u > (SELECT max(kind) FROM kinds)", "id % 16 = 3"}};

const Choices<Output> keys{
    {{"k", "UInt8"},
     {"status", "LowCardinality(String)"},
     {"toDate(at)", "Date"},
     {"id", "UInt64"}},
    {{"at", "Date"}, {"id * 64", "UInt8"}, {"name", "String"}, {"blockSize()", "UInt64"}}};

const Choices<const char*> endings{{""},
                                   {"", "", " HAVING count() > 1", " ORDER BY key", " LIMIT 2"}};

const Choices<Output> row_values{
    {{"u", "UInt64"}, {"v * 2", "Int64"}, {"twice", "UInt64"}, {"f", "Float64"}},
    {{"f", "UInt8"},
     {"maybe", "Nullable(UInt32)"},
     {"status", "String"},
     {"name", "String"},
     {"sum(u) OVER ()", "UInt64"},
     {"now64(6)", "DateTime64(6)"},
     {"1", "UInt32"}}};

const std::vector<Family> families{
    {"MergeTree", false, row_values},
    {"SummingMergeTree", false, row_values},
    {"ReplacingMergeTree(w)", false, row_values, {"version", "UInt32"}},
    {"SummingMergeTree",
     true,
     {{{"count()", "UInt64"},
       {"sum(u)", "UInt64"},
       {"sum(v)", "Int64"},
       {"sum(f)", "Float64"},
       {"countIf(v > 0)", "UInt32"},
       {"sum(u) - sum(v)", "Int64"},
       {"uniqExactState(status)", "AggregateFunction(uniqExact, String)"}},
      {{"sum(u) / count()", "Float64"},
       {"avg(u)", "Float64"},
       {"max(u)", "UInt32"},
       {"uniqExact(status)", "UInt64"},
       {"sum(f)", "UInt64"},
       {"intDiv(sum(u), 4)", "UInt64"},
       {"sum(u) + 1", "UInt64"},
       {"1", "UInt64"},
       {"any(name)", "String"},
       {"any(status)", "String"},
       {"any(k)", "UInt8"},
       {"max(at)", "DateTime"},
       {"sum(maybe)", "Nullable(UInt64)"},
       {"sum(u) / 4", "Float64"},
       {"sumDistinct(u)", "UInt64"},
       {"toUInt8(sum(u * 30))", "UInt64"},
       {"sum(maybe) + sum(u)", "Nullable(UInt64)"}}}},
    {"AggregatingMergeTree",
     true,
     {{{"countState()", "AggregateFunction(count)"},
       {"avgState(u)", "AggregateFunction(avg, UInt32)"},
       {"uniqState(id)", "AggregateFunction(uniq, UInt64)"},
       {"quantileState(0.5)(u)", "AggregateFunction(quantile(0.5), UInt32)"},
       {"argMaxState(status, version)", "AggregateFunction(argMax, String, UInt32)"},
       {"sum(u)", "SimpleAggregateFunction(sum, UInt64)"},
       {"min(v)", "SimpleAggregateFunction(min, Int32)"},
       {"max(at)", "SimpleAggregateFunction(max, DateTime)"}},
      {{"uniqExact(status)", "SimpleAggregateFunction(sum, UInt64)"},
       {"minIf(u, v > 0)", "SimpleAggregateFunction(min, UInt32)"},
       {"maxIf(v, u > 7)", "SimpleAggregateFunction(max, Int32)"},
       {"maxIf(u, v > 0)", "SimpleAggregateFunction(max, UInt32)"},
       {"sum(u)", "SimpleAggregateFunction(max, UInt64)"},
       {"max(u * 40)", "SimpleAggregateFunction(max, UInt8)"},
       {"anyLast(status)", "SimpleAggregateFunction(anyLast, String)"},
       {"any(name)", "SimpleAggregateFunction(any, String)"},
       {"anyLastState(status)", "AggregateFunction(anyLast, String)"},
       {"argMaxState(id, k)", "AggregateFunction(argMax, UInt64, UInt8)"},
       {"groupArrayState(u)", "AggregateFunction(groupArray, UInt32)"},
       {"sumIfState(u, v > 0)", "AggregateFunction(sumIf, UInt32, UInt8)"},
       {"groupBitOr(u)", "SimpleAggregateFunction(groupBitOr, UInt32)"}}}},
    {"ReplacingMergeTree(w)",
     true,
     {{{"argMax(status, version)", "String"}, {"argMax(u, version) + 1", "UInt64"}},
      {{"argMax(maybe, version)", "Nullable(UInt32)"},
       {"argMin(u, version)", "UInt32"},
       {"argMax(u, at)", "UInt32"},
       {"max(u)", "UInt32"},
       {"count()", "UInt64"},
       {"any(status)", "String"},
       {"argMax(tuple(maybe), version).1", "Nullable(UInt32)"}}},
     {"max(version)", "UInt32"}}};

/// Targets that suit few queries.
const std::vector<const char*> other_engines{"MergeTree", "ReplacingMergeTree", "SummingMergeTree"};

class Picker {
 public:
  explicit Picker(std::mt19937& random) : random_{random} {}

  // The standard distributions differ between libraries.
  std::size_t below(std::size_t limit) { return random_() % limit; }

  /// Most views stray from what is common, in a third of their picks.
  bool strays() {
    const bool does = may_stray_ && below(3) == 0;
    is_common &= !does;
    return does;
  }

  template <class Item>
  Item pick(const Choices<Item>& choices) {
    const std::vector<Item>& items = strays() ? choices.other : choices.common;
    return items[below(items.size())];
  }

  bool is_common = true;

 private:
  std::mt19937& random_;
  bool may_stray_ = below(4) > 0;
};

}  // namespace

GeneratedView generate_view(std::mt19937& random) {
  Picker picker{random};
  const Family& family = families[picker.below(families.size())];
  const char* const source = picker.pick(sources);
  std::vector<std::string> columns;
  std::vector<std::string> values;
  std::vector<std::string> readings;
  const auto add = [&](const std::string& name, const Output& output) {
    columns.push_back(name + ' ' + output.type);
    values.push_back(fmt::format("{} AS {}", output.expression, name));
    const bool is_state = std::string_view{output.type}.starts_with("AggregateFunction");
    readings.push_back(is_state ? "finalizeAggregation(" + name + ')' : name);
  };
  add("key", picker.pick(keys));
  add("a", picker.pick(family.outputs));
  add("b", picker.pick(family.outputs));
  if (family.version.type != nullptr) add("w", family.version);
  const char* engine = family.engine;
  if (picker.below(3) == 0 && picker.strays())
    engine = other_engines[picker.below(other_engines.size())];
  const std::string input = fmt::format(fmt::runtime(picker.pick(inputs)), source);
  const char* const filter = picker.pick(filters);
  const std::string ending =
      family.is_grouped ? std::string{" GROUP BY key"} + picker.pick(endings) : "";
  return {
      source, fmt::format("({}) ENGINE = {} ORDER BY key", fmt::join(columns, ", "), engine),
      fmt::format("SELECT {} FROM {} AS e{} WHERE {}{}", fmt::join(values, ", "),
                  input.starts_with('(') ? input : source,
                  input.starts_with('(') ? "" : input.substr(std::strlen(source)), filter, ending),
      fmt::to_string(fmt::join(readings, ", ")), picker.is_common};
}

}  // namespace interlock::test

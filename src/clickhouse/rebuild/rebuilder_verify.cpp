// Compares a target with what the view's query gives, both as of one pause.

#include <fmt/format.h>

#include "clickhouse/rebuild/progress_reporter.hpp"
#include "clickhouse/rebuild/rebuilder.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

/// The column's value in a form that does not depend on the order in which rows were merged.
std::string comparable(const Client& client, const Table& target, const Column& column) {
  std::string value = quote_name(column.name);
  std::string type = column.type;
  const bool is_state = type.starts_with("AggregateFunction(");
  if (is_state) value = fmt::format("finalizeAggregation({})", value);
  if (is_state || type.starts_with("SimpleAggregateFunction(")) {
    value = fmt::format("identity({})", value);
    type = client.select({fmt::format("DESCRIBE (SELECT {} FROM {})", value, target.name.sql())})[0]
               .text(1);
    if (type.find("Array(") != std::string::npos &&
        column.type.find("group") != std::string::npos) {
      return fmt::format("arraySort({})", value);
    }
  }
  const bool is_summed =
      target.engine == "SummingMergeTree" || target.engine == "AggregatingMergeTree";
  const bool is_float =
      type == "Float64" || type.ends_with(" Float64)") || type == "Nullable(Float64)";
  return is_summed && is_float ? fmt::format("toFloat32({})", value) : value;
}

Verification compare(const Client& client, const View& view, const std::string& expected,
                     const std::string& actual) {
  std::vector<std::string> values;
  values.reserve(view.filled.size());
  for (const Column& column : view.filled)
    values.push_back(comparable(client, view.target, column));
  const auto rows_of = [&](const std::string& table, int side) {
    return fmt::format(
        "SELECT toString(tuple({})) AS interlock_row, {} AS interlock_side FROM {}{}",
        fmt::join(values, ", "), side, table, view.target.engine == "MergeTree" ? "" : " FINAL");
  };
  const std::string both = rows_of(expected, 1) + " UNION ALL " + rows_of(actual, -1);

  // Sums of hashes take no memory, and usually settle it.
  const Row sums = client.select({fmt::format(
      "SELECT countIf(interlock_side = -1), sumIf(sipHash64(interlock_row), interlock_side = 1) = "
      "sumIf(sipHash64(interlock_row), interlock_side = -1) FROM ({})",
      both)})[0];
  Verification found{.rows = sums.integer(0)};
  if (sums.integer(1) == 1) return found;

  for (const Row& row : client.select({fmt::format(
           "SELECT interlock_row, surplus > 0, sum(greatest(surplus, 0)) OVER (), "
           "sum(greatest(-surplus, 0)) OVER () FROM (SELECT interlock_row, sum(interlock_side) AS "
           "surplus FROM ({}) GROUP BY interlock_row HAVING surplus != 0) ORDER BY 1 LIMIT 10",
           both)})) {
    found.examples.push_back(fmt::format("{} {}", row.integer(1) == 1 ? "missing" : "unexpected",
                                         first_characters(row.text(0), 300)));
    found.missing = row.integer(2);
    found.unexpected = row.integer(3);
  }
  return found;
}

}  // namespace

Verification Rebuilder::verify() {
  for (int attempt = 1;; ++attempt) {
    const View view = View::inspect(client(), name_, site_.options);
    const std::string source = scratch_.create(client(), "snapshot", view.source);
    const std::string actual = scratch_.create(client(), "actual", view.target);
    const auto copy_both = [&](const Client& paused, const std::function<void()>& drain) {
      drain();
      link(paused, source, view.source.name);
      link(paused, actual, view.target.name);
      drain();
    };
    std::optional<Verification> found;
    if (undisturbed(view, copy_both, [](const Client&) {})) {
      const std::string expected = scratch_.create(client(), "expected", view.target,
                                                   "non_replicated_deduplication_window = 0");
      const std::int64_t rows = client().select({"SELECT count() FROM " + source})[0].integer(0);
      {
        const ProgressReporter reporter{client(), observer_, query_id_prefix_, 0, rows, rows};
        client().execute(view.fill(expected, source, "1"));
      }
      if (observer_.progress) observer_.progress(rows, rows);
      found = compare(client(), view, expected, actual);
    }
    sweep();
    if (found) return *found;
    if (attempt == most_attempts) give_up(view.source.name.text());
  }
}

}  // namespace interlock::clickhouse

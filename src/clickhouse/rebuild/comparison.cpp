#include "clickhouse/rebuild/comparison.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "clickhouse/rebuild/merged_rows.hpp"
#include "clickhouse/rebuild/whole_query.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

using Precision = Measure::Precision;

constexpr int buckets = 4096;
/// In rows of both sides: what is compared by key at once, what is sampled, and the sample's size.
constexpr std::int64_t few_rows = 500'000;
constexpr std::int64_t many_rows = 4'000'000;
constexpr std::int64_t sample_rows = 500'000;
constexpr std::size_t fewest_sampled_buckets = 64;

double number(const Row& row, std::size_t column) {
  return parse_number<double>(row.text(column)).value_or(NAN);
}

/// NaN and the infinities would hide what the other rows add up to.
std::string as_amount(const std::string& value) {
  return fmt::format("ifNotFinite(ifNull(toFloat64({}), 0), 0)", value);
}

std::string both_sides(const Layout& layout, const Rows& before, const Rows& after,
                       const std::string& keys, const std::string& columns) {
  const auto side = [&](const Rows& rows, int is_after) {
    return fmt::format("SELECT interlock_key AS key, materialize({}) AS is_after, {} FROM ({})",
                       is_after, columns, merged_rows(layout, rows, keys));
  };
  return side(before, 0) + " UNION ALL " + side(after, 1);
}

bool adds_short_floats(const LayoutColumn& column) {
  if (column.role != LayoutColumn::Role::state) return column.type.name == "Float32";
  // The states of sums and averages hold a Float64 for any float.
  return !column.function.starts_with("sum") && !column.function.starts_with("avg") &&
         column.declared_type.find("Float32") != std::string::npos;
}

/// The share by which a rounded measure of this size may differ.
std::string tolerance(const LayoutColumn& column, const std::string& size) {
  // Its counts are of Float32, which holds small ones exactly.
  if (column.function.find("TDigest") != std::string::npos) {
    return fmt::format("if({} < 1e7, 0, 1e-4)", size);
  }
  return adds_short_floats(column) ? "1e-4" : "1e-9";
}

/// The pieces of SQL that compare a layout's measures. For each key, `b3` and `a3` are the amounts
/// of the measure 3 before and after.
struct Terms {
  explicit Terms(const Layout& layout) {
    for (std::size_t at = 0; const Measure& measure : measures_of(layout)) add(measure, at++);
  }

  void add(const Measure& measure, std::size_t at) {
    const std::string value = fmt::format("interlock_{}", at);
    if (measure.precision == Precision::exact) exact.push_back(value);
    if (measure.precision == Precision::estimate) {
      estimates.push_back(value);
      estimated.insert(measure.column->name);
    }
    if (measure.precision != Precision::rounded && !measure.is_total) return;
    amounts += fmt::format(", {} AS v{}", as_amount(value), at);
    sums.emplace_back(fmt::format("b{}", at), fmt::format("if(is_after, 0, v{})", at));
    sums.emplace_back(fmt::format("a{}", at), fmt::format("if(is_after, v{}, 0)", at));
    std::string has_moved = fmt::format(" OR a{0} != b{0}", at);
    if (measure.precision == Precision::rounded) {
      exact.push_back(fmt::format("isFinite(toFloat64({}))", value));
      const std::string size = fmt::format("greatest(abs(a{0}), abs(b{0}))", at);
      has_moved = fmt::format(" OR abs(a{0} - b{0}) > 1e-9 + {1} * {2}", at,
                              tolerance(*measure.column, size), size);
      differs += has_moved;
    }
    if (!measure.is_total) return;
    has_moved_total += has_moved;
    has_additive_total |= measure.is_additive;
    totals.push_back(std::string{measure.prefix} + measure.column->name);
    overall += fmt::format(
        ", sum(b{0}), sum(a{0}), sum(least(greatest((b{0} - a{0}) * sign(b{0}), 0), abs(b{0}))), "
        "sum(abs(b{0}))",
        at);
  }

  std::string columns() const {
    return fmt::format("cityHash64(tuple({})) AS exact, cityHash64(tuple({})) AS estimate{}",
                       fmt::join(exact, ", "), fmt::join(estimates, ", "), amounts);
  }

  /// Where a key keeps many rows, equal ones are paired off first.
  std::string for_each_key(const std::string& sides, bool keeps_rows) const {
    std::string of_rows;
    std::string of_pairs;
    for (const auto& [name, value] : sums) {
      of_rows += fmt::format(", sum({}) AS {}{}", value, keeps_rows ? "own_" : "", name);
      of_pairs += fmt::format(", sum(own_{0}) AS {0}", name);
    }
    if (!keeps_rows) return fmt::format("SELECT key{} FROM ({}) GROUP BY key", of_rows, sides);
    return fmt::format(
        "SELECT key, sum(greatest(own_rows_before - own_rows_after, 0)) AS rows_lost{} FROM "
        "(SELECT key{} FROM ({}) GROUP BY key, exact) GROUP BY key",
        of_pairs, of_rows, sides);
  }

  /// An estimate may differ by chance, if a count or a sum shows that it has seen the same rows.
  std::string is_unexplained(bool keeps_rows) const {
    if (!keeps_rows) {
      return fmt::format("(differs{}) AND NOT ({})",
                         has_additive_total ? "" : " OR estimate_gap != 0", has_moved_total);
    }
    return fmt::format("(differs AND is_single OR estimate_gap != 0) AND NOT ({})",
                       has_moved_total);
  }

  std::vector<std::string> exact{"interlock_has_two_labels"};
  std::vector<std::string> estimates{"0"};
  std::string amounts;
  /// What is added up for each key, by name.
  std::vector<std::pair<std::string, std::string>> sums{
      {"rows_before", "toInt64(NOT is_after)"},
      {"rows_after", "toInt64(is_after)"},
      {"exact_gap", "if(is_after, -toInt64(exact), toInt64(exact))"},
      {"estimate_gap", "if(is_after, -toInt64(estimate), toInt64(estimate))"}};
  std::string differs = "rows_before != rows_after OR exact_gap != 0";
  std::string has_moved_total = "0";
  bool has_additive_total = false;
  /// Four sums over all keys for each of the totals.
  std::string overall;
  std::vector<std::string> totals;
  Names estimated;
};

}  // namespace

/// The stored rows of the keys whose hashes leave one remainder.
struct Comparer::Bucket {
  std::int64_t number = 0;
  bool is_same = false;
  std::int64_t rows_before = 0;
  std::int64_t rows_after = 0;
  std::vector<TableDifferences::Total> totals{};
};

Comparer::Comparer(const Client& client, const Layout& layout, Rows before, Rows after)
    : client_{client}, layout_{layout}, before_{std::move(before)}, after_{std::move(after)} {}

Comparison Comparer::by_key(const std::string& keys) const {
  const Terms terms{layout_};
  const bool keeps_rows = layout_.merging == Merging::none;
  // A key's only row is taken to be the same row, changed. Any other has to come back as it is.
  const Row row = client_.select(whole_query(fmt::format(
      "WITH ({0}) AS differs, rows_before > 0 AND rows_after > 0 AS is_kept, "
      "rows_before = 1 AND rows_after = 1 AS is_single SELECT "
      "countIf(rows_before > 0), countIf(rows_before = 0), countIf(rows_after = 0), "
      "countIf(differs AND is_kept), sum(rows_before), sum(rows_after), "
      "sum({1} + rows_after - rows_before), sum({1}), "
      "countIf(NOT differs AND estimate_gap != 0), arraySlice(arrayDistinct(arrayConcat("
      "groupArraySortedIf(5)(key, rows_after = 0), groupArraySortedIf(5)(key, differs))), 1, 5), "
      "countIf(is_kept AND {2}), sumIf({1}, NOT is_single){3} FROM ({4})",
      terms.differs, keeps_rows ? "rows_lost" : "(differs AND rows_before > 0)",
      terms.is_unexplained(keeps_rows), terms.overall,
      terms.for_each_key(both_sides(layout_, before_, after_, keys, terms.columns()),
                         keeps_rows))))[0];
  Comparison found{{layout_.table.name.text()}};
  found.counts.keys = row.integer(0);
  found.counts.added = row.integer(1);
  found.counts.removed = row.integer(2);
  found.counts.changed = row.integer(3);
  found.rows = row.integer(4);
  found.gained = row.integer(6);
  found.lost = row.integer(7);
  if (row.integer(8) > 0) found.unjudged.assign(terms.estimated.begin(), terms.estimated.end());
  found.example_keys = row.text(9);
  found.unexplained = row.integer(10);
  for (std::size_t at = 12; const std::string& name : terms.totals) {
    found.counts.totals.push_back({name, number(row, at), number(row, at + 1)});
    found.shrinkages.push_back({number(row, at + 2), number(row, at + 3)});
    at += 4;
  }
  if (keeps_rows) {
    found.counts.totals.push_back({"rows", number(row, 4), number(row, 5)});
    found.shrinkages.push_back({number(row, 11), number(row, 4)});
  }
  return found;
}

std::vector<Comparer::Bucket> Comparer::digest() const {
  std::vector<std::string> values;
  std::vector<std::string> totals;
  for (const Measure& measure : measures_of(layout_)) {
    values.push_back(measure.stored());
    if (measure.is_total) totals.push_back(fmt::format(", sum({})", as_amount(values.back())));
  }
  if (layout_.merging == Merging::none) totals.emplace_back(", count()");
  std::vector<Bucket> all(buckets, {.totals = std::vector<TableDifferences::Total>(totals.size())});
  std::vector<std::array<std::string, 2>> hashes(buckets);
  for (const bool is_after : {false, true}) {
    const Rows& rows = is_after ? after_ : before_;
    for (const Row& row : client_.select(whole_query(
             fmt::format("SELECT toUInt16({} % {}) AS interlock_bucket, count(), "
                         "sum(cityHash64(tuple({}))){} FROM {} "
                         "WHERE ({}) AND {} GROUP BY interlock_bucket",
                         layout_.key_hash(), buckets, fmt::join(values, ", "),
                         fmt::join(totals, ""), rows.from, rows.condition, layout_.unexpired())))) {
      Bucket& bucket = all.at(row.integer(0));
      (is_after ? bucket.rows_after : bucket.rows_before) = row.integer(1);
      hashes.at(row.integer(0)).at(is_after ? 1 : 0) = row.text(1) + ' ' + row.text(2);
      for (std::size_t at = 3; TableDifferences::Total & total : bucket.totals) {
        (is_after ? total.after : total.before) = number(row, at++);
      }
    }
  }
  for (int at = 0; at < buckets; ++at) {
    all[at].number = at;
    all[at].is_same = hashes[at][0] == hashes[at][1];
  }
  return all;
}

std::int64_t Comparer::count_keys() const {
  return client_
      .select(whole_query(fmt::format("SELECT uniqCombined64({}) FROM {} WHERE ({}) AND {}",
                                      layout_.key_hash(), before_.from, before_.condition,
                                      layout_.unexpired())))[0]
      .integer(0);
}

void Comparer::complete_totals(Comparison& found, const std::vector<Bucket>& all,
                               double factor) const {
  TableDifferences& counts = found.counts;
  std::vector<bool> is_additive;
  for (const Measure& measure : measures_of(layout_)) {
    if (measure.is_total) is_additive.push_back(measure.is_additive);
  }
  is_additive.resize(counts.totals.size(), true);
  for (std::size_t at = 0; at < counts.totals.size(); ++at) {
    // What can be added up from the stored rows needs no sample.
    TableDifferences::Total& total = counts.totals[at];
    total.before *= is_additive[at] ? 0 : factor;
    total.after *= is_additive[at] ? 0 : factor;
    found.shrinkages[at].lost *= factor;
    found.shrinkages[at].whole *= factor;
    for (const Bucket& bucket : all) {
      if (bucket.is_same) found.shrinkages[at].whole += std::abs(bucket.totals[at].before);
      if (!bucket.is_same && !is_additive[at]) continue;
      total.before += bucket.totals[at].before;
      total.after += bucket.totals[at].after;
    }
  }
}

Comparison Comparer::compare(bool may_sample) const {
  const std::int64_t rows =
      client_
          .select(whole_query(fmt::format(
              "SELECT (SELECT count() FROM {} WHERE {}) + (SELECT count() FROM {} WHERE {})",
              before_.from, before_.condition, after_.from, after_.condition)))[0]
          .integer(0);
  if (rows <= few_rows) return compare_at_once();

  const std::vector<Bucket> all = digest();
  std::vector<std::int64_t> chosen;
  std::int64_t differing_rows = 0;
  for (const Bucket& bucket : all) {
    if (bucket.is_same) continue;
    chosen.push_back(bucket.number);
    differing_rows += bucket.rows_before + bucket.rows_after;
  }
  const std::size_t differing = chosen.size();
  if (may_sample && differing_rows > many_rows) {
    const std::size_t share = differing * sample_rows / differing_rows;
    chosen.resize(std::min(differing, std::max(share, fewest_sampled_buckets)));
  }
  Comparison found = by_key(chosen.empty() ? "0"
                                           : fmt::format("{} % {} IN ({})", layout_.key_hash(),
                                                         buckets, fmt::join(chosen, ", ")));
  TableDifferences& counts = found.counts;
  counts.is_sampled = chosen.size() < differing;
  const double factor =
      counts.is_sampled ? static_cast<double>(differing) / static_cast<double>(chosen.size()) : 1;
  for (std::int64_t* count :
       {&counts.keys, &counts.added, &counts.removed, &counts.changed, &found.unexplained}) {
    *count = std::llround(static_cast<double>(*count) * factor);
  }
  complete_totals(found, all, factor);
  if (differing < buckets) counts.keys = std::max(counts.keys, count_keys());
  return found;
}

std::vector<std::string> Comparer::examples(const Comparison& comparison,
                                            std::string_view before_word,
                                            std::string_view after_word) const {
  std::vector<std::string> lines;
  if (comparison.example_keys == "[]") return lines;
  std::vector<std::string> values;
  for (std::size_t at = 0; at < measures_of(layout_).size(); ++at) {
    values.push_back(fmt::format("interlock_{}", at));
  }
  const std::string sides =
      both_sides(layout_, before_, after_,
                 fmt::format("has(CAST({}, 'Array(UInt64)'), {})", comparison.example_keys,
                             layout_.key_hash()),
                 fmt::format("toString(tuple({})) AS text", fmt::join(values, ", ")));
  for (const Row& row :
       client_.select(whole_query(fmt::format("SELECT text, sum(if(is_after, 1, -1)) AS surplus "
                                              "FROM ({}) GROUP BY text HAVING surplus "
                                              "!= 0 ORDER BY text LIMIT 10",
                                              sides)))) {
    lines.push_back(fmt::format("{} {}", row.integer(1) > 0 ? after_word : before_word,
                                printable(first_characters(row.text(0), 300))));
  }
  return lines;
}

}  // namespace interlock::clickhouse::rebuild

#include "clickhouse/rebuild/merged_rows.hpp"

#include <algorithm>
#include <iterator>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "clickhouse/rebuild/state_contents.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

using Role = LayoutColumn::Role;

/// A set comes out in no fixed order.
std::string in_order(const LayoutColumn& column, const std::string& value) {
  const bool is_set = column.aggregate && column.aggregate->base == "groupUniqArray" &&
                      column.aggregate->is_scalar();
  return is_set ? fmt::format("arraySort({})", value) : value;
}

Measure measure_of(const Layout& layout, const LayoutColumn& column) {
  Measure measure{&column};
  if (column.role == Role::value && column.type.is_number()) {
    measure.is_total = column.name != layout.version && column.name != layout.is_deleted &&
                       std::ranges::none_of(layout.keys, [&](const std::string& key) {
                         return layout.columns_in(key).contains(column.name);
                       });
    measure.is_additive = layout.merging == Merging::none;
  }
  if (!column.aggregate || (column.role != Role::combined && column.role != Role::state)) {
    return measure;
  }
  const Aggregate& aggregate = *column.aggregate;
  const bool is_sum = aggregate.base == "count" || aggregate.base.starts_with("sum");
  measure.is_total = aggregate.is_scalar() && (is_sum || aggregate.base.starts_with("uniq") ||
                                               aggregate.base == "groupBitmap");
  measure.is_additive = is_sum && !aggregate.has("Distinct");
  const bool rounds = aggregate.kind == Aggregate::Kind::arithmetic &&
                      (!is_sum || column.declared_type.find("Float") != std::string::npos);
  if (rounds && aggregate.is_scalar()) {
    measure.precision = Measure::Precision::rounded;
  } else if (rounds || aggregate.kind == Aggregate::Kind::estimate) {
    measure.precision = Measure::Precision::estimate;
  }
  return measure;
}

/// What the sums in a map or an array add up to, if the column has such sums.
std::optional<Measure> sum_of_elements(const LayoutColumn& column) {
  if (column.role != Role::combined && column.role != Role::state) return std::nullopt;
  if (!column.aggregate || column.aggregate->has("Distinct")) return std::nullopt;
  static const std::map<std::string, std::string> elements{{"sumMap", "mapValues({})"},
                                                           {"sumMappedArrays", "({}).2"},
                                                           {"sumForEach", "{}"},
                                                           {"countForEach", "{}"}};
  std::string function = column.function;
  if (function.ends_with("If")) function.resize(function.size() - 2);
  if (function == "sumMap" && column.declared_type.find(" Map(") == std::string::npos) {
    function = "sumMappedArrays";
  }
  if (!elements.contains(function)) return std::nullopt;
  const std::string list =
      fmt::format(fmt::runtime(elements.at(function)),
                  column.role == Role::state ? "finalizeAggregation({0})" : "{0}");
  return Measure{&column,
                 fmt::format("arraySum(element -> ifNull(toFloat64(element), 0), {})", list),
                 Measure::Precision::rounded, true, true};
}

}  // namespace

std::string Measure::stored() const {
  if (!reading.empty()) return fmt::format(fmt::runtime(reading), column->sql());
  if (column->type.name != "AggregateFunction") return in_order(*column, column->sql());
  return in_order(*column, fmt::format("finalizeAggregation({})", column->sql()));
}

std::string Measure::merged(const Layout& layout) const {
  if (column->role == Role::state || column->role == Role::combined) {
    const bool wraps =
        column->role == Role::combined && column->function == "sum" && !column->type.is_float();
    const auto call = [&](std::string_view for_states) {
      return fmt::format("{}{}{}({})", wraps ? "sumWithOverflow" : column->function,
                         column->role == Role::state ? for_states : "", column->parameters,
                         column->sql());
    };
    return reading.empty() ? in_order(*column, call("Merge"))
                           : fmt::format(fmt::runtime(reading), call("MergeState"));
  }
  if (layout.version.empty()) return fmt::format("any({})", stored());
  // The tuple keeps a NULL from being skipped.
  return fmt::format("argMax(tuple({}), {}).1", stored(), quote_name(layout.version));
}

std::vector<Measure> measures_of(const Layout& layout) {
  std::vector<Measure> measures;
  for (const LayoutColumn& column : layout.columns) {
    if (!column.is_stored()) continue;
    measures.push_back(measure_of(layout, column));
    if (auto sum = sum_of_elements(column)) measures.push_back(std::move(*sum));
    if (column.type.name == "AggregateFunction") {
      std::ranges::move(contents_of(column), std::back_inserter(measures));
    }
  }
  return measures;
}

std::string merged_rows(const Layout& layout, const Rows& rows, const std::string& keys) {
  // Without a version, only the engine knows which row came last.
  const bool is_final = layout.merging == Merging::replacing && rows.is_table;
  const bool is_grouped = layout.merging != Merging::none && !is_final;
  const std::vector<std::string> sums = layout.vanishing_sums();
  std::vector<std::string> values;
  std::vector<std::string> two_labels{"0"};
  std::vector<std::string> nonzero{sums.empty() ? "1" : "0"};
  std::string is_deleted = "0";
  for (const Measure& measure : measures_of(layout)) {
    const LayoutColumn& column = *measure.column;
    const std::string name = fmt::format("interlock_{}", values.size());
    values.push_back((is_grouped ? measure.merged(layout) : measure.stored()) + " AS " + name);
    if (column.role == Role::label) two_labels.push_back(has_two_values(column));
    if (column.name == layout.is_deleted) is_deleted = name;
    if (std::ranges::count(sums, column.name) > 0) {
      nonzero.push_back(
          fmt::format("abs(ifNull(toFloat64({}), 0)) > {} OR isNaN(ifNull(toFloat64({}), 0))", name,
                      column.type.is_float() ? "1e-9" : "0", name));
    }
  }
  return fmt::format(
      "SELECT * FROM (SELECT {} AS interlock_key, {} AS interlock_has_two_labels, {} FROM {} {} "
      "({}) AND {} {}) WHERE {} = 0 AND ({})",
      layout.key_hash(), fmt::join(two_labels, " OR "), fmt::join(values, ", "), rows.from,
      // A key's rows are all kept or all left out, so that can be decided before FINAL.
      is_final && keys != "1" ? "FINAL PREWHERE " + keys + " WHERE"
                              : fmt::format("{}WHERE {} AND", is_final ? "FINAL " : "", keys),
      rows.condition, layout.unexpired(), is_grouped ? "GROUP BY interlock_key" : "", is_deleted,
      fmt::join(nonzero, " OR "));
}

std::string has_two_values(const LayoutColumn& label) {
  // SimpleAggregateFunction(any, ...) skips NULL.
  return fmt::format("minIf(cityHash64(tuple({0})), {1}) != maxIf(cityHash64(tuple({0})), {1})",
                     label.sql(), label.function.empty() ? "1" : "isNotNull(" + label.sql() + ')');
}

}  // namespace interlock::clickhouse::rebuild

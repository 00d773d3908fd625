#include "clickhouse/rebuild/partial_values.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace interlock::clickhouse::rebuild {
namespace {

using Kind = Term::Kind;
using Role = LayoutColumn::Role;

/// Whether it is a call whose result follows from its first argument and its own type.
bool is_conversion(const Term& term) {
  static const Names casts{"CAST", "_CAST", "toDecimal32", "toDecimal64", "toDecimal128"};
  static const Names others{"toNullable", "toLowCardinality", "toUnixTimestamp"};
  if (term.kind != Kind::function) return false;
  if (casts.contains(term.name)) return true;
  return term.arguments.size() == 1 &&
         (others.contains(term.name) || term.name == "to" + ValueType::parse(term.type).name);
}

bool is_zero(const Term& term) {
  if (is_conversion(term)) return is_zero(*term.arguments.at(0));
  return term.kind == Kind::constant &&
         (term.name.ends_with("_0") || term.name.ends_with("_'0'") || term.name == "NULL") &&
         !term.name.starts_with('\'');
}

/// What combines the plain values that this function returns.
std::string combiner_of(const Aggregate& aggregate) {
  static const Names sums{"count", "sum", "sumKahan"};
  static const Names own{"min",    "max",    "groupBitAnd", "groupBitOr",    "groupBitXor",
                         "sumMap", "minMap", "maxMap",      "groupUniqArray"};
  if (aggregate.has("Distinct") || aggregate.has("Map") || aggregate.has("ForEach")) return "";
  if (sums.contains(aggregate.base)) return "sum";
  return own.contains(aggregate.base) ? aggregate.base : "";
}

}  // namespace

std::string combiner_of(const LayoutColumn& column) {
  if (!column.aggregate) return "";
  if (column.role == Role::state) return "state";
  return column.function == "sumWithOverflow" ? "sum" : combiner_of(*column.aggregate);
}

const Term& without_conversions(const Term& term) {
  const Term* inner = &term;
  while (is_conversion(*inner) && ValueType::parse(inner->arguments.at(0)->type)
                                      .keeps_values_as(ValueType::parse(inner->type))) {
    inner = inner->arguments[0].get();
  }
  return *inner;
}

const Term* PartialValues::find_in(const Term& term) const {
  if (term.kind == Kind::source_column && source_.merging == Merging::combining) {
    const LayoutColumn* column = source_.find(term.name);
    return column != nullptr && column->role == Role::key ? nullptr : &term;
  }
  const bool is_any = has_keys_ && (term.name == "any" || term.name == "anyLast");
  if (term.kind == Kind::aggregate && !is_any) return &term;
  for (const Term::Pointer& argument : term.arguments) {
    if (const Term* found = find_in(*argument)) return found;
  }
  return nullptr;
}

std::string PartialValues::combiner(const Term& term, const ValueType& column) const {
  if (is_zero(term)) return "sum";
  if (find_in(term) == nullptr) return "";
  if (term.kind == Kind::aggregate) return of_aggregate(term, column);
  if (term.kind == Kind::function) return of_function(term, column);
  const LayoutColumn* stored = source_.find(term.name);
  return stored == nullptr ? "" : combiner_of(*stored);
}

std::string PartialValues::obstacle(const Term& term, const ValueType& column) const {
  if (term.kind != Kind::function || !combiner(term, column).empty()) return "";
  const auto combines = [&](const Term::Pointer& each) { return !combiner(*each, column).empty(); };
  if (is_conversion(term) && combines(term.arguments.at(0))) {
    return fmt::format(
        "converts each batch's value from {} to {}, which can round it or cut it off; keep the "
        "first type, or a wider one",
        term.arguments[0]->type, term.type);
  }
  if ((term.name == "plus" || term.name == "minus") && ValueType::parse(term.type).is_nullable &&
      std::ranges::all_of(term.arguments, combines)) {
    return "adds or subtracts a sum that is NULL for a batch without values, which wipes out the "
           "other side; write ifNull(..., 0) around each sum";
  }
  for (const Term::Pointer& argument : term.arguments) {
    if (std::string found = obstacle(*argument, column); !found.empty()) return found;
  }
  return "";
}

std::string PartialValues::of_aggregate(const Term& term, const ValueType& column) const {
  const ValueType type = ValueType::parse(term.type);
  const std::string name =
      term.name.starts_with("median") ? "quantile" + term.name.substr(6) : term.name;
  const auto aggregate = Aggregate::named(name, term.has_parameters);
  if (!aggregate || !survives_merges(term, *aggregate, column)) return "";
  if (type.name == "AggregateFunction") return "state";
  const std::string function = combiner_of(*aggregate);
  // Over no rows these return the type's default, which then counts as a value.
  const bool may_see_no_rows = !has_keys_ || aggregate->has("If") || aggregate->has("Array") ||
                               aggregate->has("OrDefault") || aggregate->has("Merge");
  const bool default_counts = function == "min" || function == "groupBitAnd" ||
                              (function == "max" && !type.starts_at_default());
  return may_see_no_rows && default_counts && (!type.is_nullable || aggregate->has("OrDefault"))
             ? ""
             : function;
}

// Whether the aggregate gives the same before and after the source's own merges.
bool PartialValues::survives_merges(const Term& term, const Aggregate& aggregate,
                                    const ValueType& column) const {
  if (source_.merging != Merging::combining) return true;
  const auto is_partial = [&](const Term::Pointer& each) { return find_in(*each) != nullptr; };
  const auto partial = std::ranges::count_if(term.arguments, is_partial);
  if (partial == 0) return aggregate.ignores_repeats() && source_.vanishing_sums().empty();
  if (partial > 1 || !is_partial(term.arguments[0])) return false;
  const std::string inner = combiner(*term.arguments[0], column);
  if (aggregate.has("Merge")) return inner == "state" && !term.name.ends_with("Array");
  return aggregate.base != "count" && !inner.empty() && inner == combiner_of(aggregate) &&
         aggregate.has("Array") == (inner == "groupUniqArray");
}

std::string PartialValues::of_conversion(const Term& term, const ValueType& column) const {
  const ValueType type = ValueType::parse(term.type);
  const ValueType from = ValueType::parse(term.arguments.at(0)->type);
  const std::string inner = combiner(*term.arguments.at(0), column);
  const bool keeps = inner == "state" || (from.keeps_values_as(type) && !from.is_time()) ||
                     (inner == "sum" && from.keeps_sums_as(type, column)) ||
                     ((inner == "min" || inner == "max") && from.keeps_order_as(type));
  return keeps ? inner : "";
}

std::string PartialValues::of_function(const Term& term, const ValueType& column) const {
  const ValueType type = ValueType::parse(term.type);
  const auto is_sum = [&](std::size_t at) {
    return combiner(*term.arguments.at(at), column) == "sum";
  };
  const auto is_fixed = [&](std::size_t at) { return find_in(*term.arguments.at(at)) == nullptr; };
  if (is_conversion(term)) return of_conversion(term, column);
  if (term.name == "ifNull" || term.name == "coalesce") {
    return term.arguments.size() == 2 && is_sum(0) && is_zero(*term.arguments[1]) ? "sum" : "";
  }
  if (term.name == "plus" || term.name == "minus") {
    // A NULL on one side would wipe out the other side's part.
    return !type.is_nullable && is_sum(0) && is_sum(1) ? "sum" : "";
  }
  const bool is_linear =
      (term.name == "negate" && is_sum(0)) ||
      (term.name == "multiply" && ((is_sum(0) && is_fixed(1)) || (is_fixed(0) && is_sum(1)))) ||
      (term.name == "divide" && type.is_float() && is_sum(0) && is_fixed(1));
  return is_linear ? "sum" : "";
}

}  // namespace interlock::clickhouse::rebuild

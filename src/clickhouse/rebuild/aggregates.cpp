#include "clickhouse/rebuild/aggregates.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace interlock::clickhouse::rebuild {
namespace {

using Kind = Aggregate::Kind;

std::optional<Kind> kind_of(std::string_view base) {
  static const std::map<Kind, Names> known{
      {Kind::exact,
       {"count",
        "min",
        "max",
        "minMap",
        "maxMap",
        "uniq",
        "uniqExact",
        "uniqUpTo",
        "groupBitAnd",
        "groupBitOr",
        "groupBitXor",
        "groupBitmap",
        "groupBitmapOr",
        "groupUniqArray",
        "groupArraySorted",
        "retention",
        "quantileExact",
        "quantileExactLow",
        "quantileExactHigh",
        "quantileExactWeighted",
        "quantileExactInclusive",
        "quantileExactExclusive"}},
      {Kind::arithmetic,
       {"sum", "sumKahan", "sumWithOverflow", "sumCount", "sumMap", "avg", "avgWeighted", "varPop",
        "varSamp", "stddevPop", "stddevSamp", "covarPop", "covarSamp", "corr"}},
      {Kind::estimate,
       {"uniqCombined", "uniqCombined64", "uniqHLL12", "uniqTheta", "quantile", "quantileTDigest",
        "quantileTDigestWeighted", "quantileTiming", "quantileTimingWeighted", "quantileBFloat16",
        "quantileDD", "quantileGK", "quantileDeterministic"}},
      {Kind::choice, {"any", "anyLast", "argMin", "argMax"}}};
  for (const auto& [kind, names] : known) {
    if (names.contains(base)) return kind;
  }
  return std::nullopt;
}

/// One name for `quantile` and `quantiles`, and one for `sumMap` and `sumMappedArrays`.
std::string canonical(std::string_view name) {
  if (name.starts_with("quantiles")) return "quantile" + std::string{name.substr(9)};
  return std::string{name.ends_with("MappedArrays") ? name.substr(0, name.size() - 9) : name};
}

}  // namespace

std::optional<Aggregate> Aggregate::named(std::string_view name, bool has_parameters) {
  constexpr std::array<std::string_view, 10> suffixes{
      "If",     "Array",     "Map",         "ForEach", "Distinct",
      "OrNull", "OrDefault", "SimpleState", "State",   "Merge"};
  Names combinators;
  while (!kind_of(canonical(name))) {
    const auto* const suffix =
        std::ranges::find_if(suffixes, [&](std::string_view each) { return name.ends_with(each); });
    if (suffix == suffixes.end()) return std::nullopt;
    combinators.emplace(*suffix);
    name.remove_suffix(suffix->size());
  }
  Aggregate found{canonical(name), *kind_of(canonical(name)), std::move(combinators)};
  // With a limit, it keeps the values that came first.
  if (found.base == "groupUniqArray" && has_parameters) return std::nullopt;
  const bool reshapes = found.has("Array") || found.has("Map") || found.has("ForEach");
  if (found.kind == Kind::choice && (reshapes || found.has("Merge"))) return std::nullopt;
  return found;
}

bool Aggregate::ignores_repeats() const {
  static const Names bases{"min",         "max",           "minMap",        "maxMap",
                           "any",         "anyLast",       "groupBitAnd",   "groupBitOr",
                           "groupBitmap", "groupBitmapOr", "groupUniqArray"};
  return base.starts_with("uniq") || bases.contains(base);
}

bool Aggregate::is_scalar() const {
  return !has("Map") && !has("ForEach") && !base.ends_with("Map") && base != "sumCount";
}

}  // namespace interlock::clickhouse::rebuild

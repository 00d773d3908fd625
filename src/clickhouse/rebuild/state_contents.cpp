#include "clickhouse/rebuild/state_contents.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/text.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

using Precision = Measure::Precision;

/// In bytes, or 0 if that is not fixed or not known.
int width_of(const ValueType& type) {
  static const std::map<std::string, int> widths{{"Bool", 1},     {"Enum8", 1},      {"Enum16", 2},
                                                 {"Date", 2},     {"Date32", 4},     {"IPv4", 4},
                                                 {"DateTime", 4}, {"DateTime64", 8}, {"Float32", 4},
                                                 {"Float64", 8},  {"UUID", 16},      {"IPv6", 16}};
  if (type.name == "Decimal") {
    const int digits = parse_number<int>(type.arguments.at(0)).value_or(0);
    for (const auto& [most, width] : {std::pair{9, 4}, {18, 8}, {38, 16}}) {
      if (digits <= most) return width;
    }
    return 32;
  }
  return widths.contains(type.name) ? widths.at(type.name) : type.bits() / 8;
}

bool value_tells_all(const Aggregate& aggregate) {
  static const Names bases{"count",      "minMap",      "maxMap",         "groupBitAnd",
                           "groupBitOr", "groupBitXor", "groupUniqArray", "groupArraySorted"};
  if (aggregate.has("Distinct")) return false;
  if (aggregate.base == "min" || aggregate.base == "max") return aggregate.combinators.empty();
  return aggregate.base.starts_with("sum") || bases.contains(aggregate.base);
}

class State {
 public:
  explicit State(const LayoutColumn& column) : column_{column}, aggregate_{*column.aggregate} {
    // The function comes first, or after the version of its format.
    const std::vector<std::string>& all = column.type.arguments;
    for (std::size_t at = parse_number<int>(all.at(0)) ? 2 : 1; at < all.size(); ++at) {
      ValueType type = ValueType::parse(all[at]);
      if (aggregate_.has("Array") && type.name == "Array") {
        type = ValueType::parse(type.arguments.at(0));
      }
      arguments_.push_back(std::move(type));
    }
    if (aggregate_.has("If") && !arguments_.empty()) arguments_.pop_back();
    if (std::ranges::any_of(arguments_, &ValueType::is_nullable)) start_ = 2;
  }

  std::vector<Measure> contents() const {
    const std::string& base = aggregate_.base;
    const bool is_bare = std::ranges::all_of(aggregate_.combinators, [](const std::string& each) {
      return each == "If" || each == "Array";
    });
    if (!is_bare || arguments_.empty()) {
      return {elements(aggregate_.has("Distinct") ? value_width() : 0, Precision::estimate)};
    }
    if (base.starts_with("groupBitmap") || base.starts_with("uniq")) return {members()};
    if (base.starts_with("quantile")) return samples();
    if (base == "avg" && value_width() > 0) {
      const int sum_width = std::max(value_width(), arguments_[0].name == "Decimal" ? 16 : 8);
      return {weight(varint(start_ + sum_width))};
    }
    if (base == "avgWeighted") return {divisor()};
    if (aggregate_.kind == Aggregate::Kind::arithmetic) return moments();
    const bool chooses = aggregate_.kind == Aggregate::Kind::choice && start_ == 1;
    return {elements(0, chooses ? Precision::exact : Precision::estimate)};
  }

 private:
  /// Longer hashes can be taken in pieces of this size, as no other hash has the same pieces.
  static constexpr int hash_width = 4;

  int value_width() const { return arguments_.empty() ? 0 : width_of(arguments_[0]); }

  static std::string number(std::string_view type, int position) {
    return fmt::format("reinterpretAs{}(substring({}, {}, 8))", type, state_bytes, position);
  }

  /// Seven bits in each byte, up to the first byte whose highest bit is clear.
  static std::string varint(int position) {
    return fmt::format(
        "arrayMap(word -> arraySum(at -> bitShiftLeft(bitAnd(bitShiftRight(word, 8 * at), 127), 7 "
        "* at), range(arrayFirstIndex(at -> NOT bitTest(word, 8 * at + 7), range(8)))), [{}])[1]",
        number("UInt64", position));
  }

  Measure weight(std::string reading, Precision precision = Precision::exact) const {
    return {&column_, std::move(reading), precision, true, true, "rows behind "};
  }

  /// The sum of `term` over each `entry` of a state that is a count, and then entries of this
  /// width.
  std::string sum_of_entries(int width, std::string_view term) const {
    return fmt::format(
        "arraySum(entry -> {}, reinterpret(right({}, {} * {}), 'Array(FixedString({}))'))", term,
        state_bytes, varint(start_), width, width);
  }

  /// Of a state whose entries are distinct values of this width, each with its weight.
  std::vector<Measure> histogram(int width) const {
    const std::string count = fmt::format("reinterpretAsUInt64(substring(entry, {}))", width + 1);
    return {weight(sum_of_entries(width + 8, count)),
            {&column_, sum_of_entries(width + 8, "sipHash64(entry)")}};
  }

  /// The sum of a weighted average's weights, which follows the sum of its products.
  Measure divisor() const {
    const auto is_wide = [](const ValueType& type) { return width_of(type) > 8; };
    if (std::ranges::any_of(arguments_, is_wide)) return elements(0, Precision::estimate);
    const ValueType& type = arguments_.back();
    if (type.is_float()) return weight(number("Float64", start_ + 8), Precision::rounded);
    return weight(type.name.starts_with("Int") ? number("Int64", start_ + 8) : varint(start_ + 8));
  }

  /// A hash that ignores the order of the elements of this width with which the state ends.
  Measure elements(int width, Precision precision) const {
    if (width == 0) return {&column_, fmt::format("cityHash64({})", state_bytes), precision};
    return {&column_,
            fmt::format("cityHash64(left({0}, length({0}) % {1}), arraySum(arrayMap(element -> "
                        "sipHash64(element), reinterpret(substring({0}, length({0}) % {1} + 1), "
                        "'Array(UInt{2})'))))",
                        state_bytes, width, 8 * width),
            precision};
  }

  Measure members() const {
    const std::string& base = aggregate_.base;
    // ClickHouse lists the members only of a plain bitmap.
    if (base.starts_with("groupBitmap") && aggregate_.combinators.empty() && start_ == 1) {
      return {&column_, "cityHash64(arraySort(bitmapToArray({0})))"};
    }
    const bool holds_hashes = base == "uniq" || base.starts_with("uniqCombined") ||
                              value_width() == 0 || arguments_.size() > 1;
    const bool is_exact = base == "uniqExact" && (!holds_hashes || arguments_[0].name == "String");
    return elements(holds_hashes ? hash_width : value_width(),
                    is_exact ? Precision::exact : Precision::estimate);
  }

  std::vector<Measure> samples() const {
    const std::string& base = aggregate_.base;
    if (base == "quantile") {
      // The reservoir's capacity comes before the number of rows that it has seen.
      return {weight(number("UInt64", start_ + 8)), elements(value_width(), Precision::estimate)};
    }
    if (base == "quantileBFloat16") return histogram(2);
    if (base == "quantileExactWeighted") {
      if (value_width() > 0) return histogram(value_width());
    } else if (base.starts_with("quantileExact")) {
      return {weight(varint(start_)),
              elements(value_width(), value_width() > 0 ? Precision::exact : Precision::estimate)};
    }
    Measure bytes = elements(0, Precision::estimate);
    if (base.starts_with("quantileTDigest")) {
      // A centroid is a mean and a count.
      return {weight(sum_of_entries(8, "toFloat64(reinterpretAsFloat32(substring(entry, 5)))"),
                     Precision::rounded),
              bytes};
    }
    // Before the number of rows come the sample's size, or a threshold and an error.
    if (base == "quantileDeterministic") return {weight(number("UInt64", start_ + 8)), bytes};
    if (base == "quantileGK") return {weight(number("UInt64", start_ + 16)), bytes};
    if (!base.starts_with("quantileTiming")) return {bytes};
    // The first byte is 1 for a short list of values, 2 for a long one, and 3 for a histogram.
    const std::string form = number("UInt8", start_);
    bytes.reading = fmt::format("if({} = 3, {}, {})", form, bytes.reading,
                                elements(2, Precision::estimate).reading);
    return {weight(fmt::format("if({} = 1, {}, {})", form, number("UInt16", start_ + 1),
                               number("UInt64", start_ + 1))),
            bytes};
  }

  /// The number of rows, and the sums of their values, squares and products.
  std::vector<Measure> moments() const {
    const std::string& base = aggregate_.base;
    if (base.starts_with("avg")) return {elements(0, Precision::estimate)};
    const bool is_short = std::ranges::all_of(
        arguments_, [](const ValueType& type) { return type.name == "Float32"; });
    const auto moment = [&](int at) {
      return is_short ? number("Float32", start_ + 4 * at) : number("Float64", start_ + 8 * at);
    };
    // A Float32 cannot count many rows exactly.
    std::vector<Measure> measures{
        weight(moment(0), is_short ? Precision::rounded : Precision::exact)};
    const int count = base == "corr" ? 6 : 2 + static_cast<int>(arguments_.size());
    for (int at = 1; at < count; ++at)
      measures.push_back({&column_, moment(at), Precision::rounded});
    return measures;
  }

  const LayoutColumn& column_;
  const Aggregate& aggregate_;
  /// Without the condition of -If.
  std::vector<ValueType> arguments_;
  /// The position of the function's own bytes. A flag comes first if an argument can be NULL.
  int start_ = 1;
};

}  // namespace

std::vector<Measure> contents_of(const LayoutColumn& state) {
  if (state.aggregate && value_tells_all(*state.aggregate)) return {};
  if (state.aggregate && state.role == LayoutColumn::Role::state) return State{state}.contents();
  return {{&state, fmt::format("cityHash64({})", state_bytes), Precision::estimate}};
}

}  // namespace interlock::clickhouse::rebuild

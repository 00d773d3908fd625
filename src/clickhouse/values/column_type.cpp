#include "clickhouse/values/column_type.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include <fmt/format.h>

#include "clickhouse/client/sql.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

using Kind = ColumnType::Kind;
using Tokens = std::span<const Token>;

/// Of `Name(first, second)`.
std::vector<Tokens> arguments_of(Tokens type) {
  std::vector<Tokens> arguments;
  int depth = 0;
  for (std::size_t at = 1, start = 2; at < type.size(); ++at) {
    if (type[at].is("(")) ++depth;
    if (depth == 1 && (type[at].is(",") || type[at].is(")")) && at > start) {
      arguments.push_back(type.subspan(start, at - start));
      start = at + 1;
    }
    if (type[at].is(")")) --depth;
  }
  return arguments;
}

std::string text_of(Tokens tokens) {
  return {tokens.front().text.begin(), tokens.back().text.end()};
}

std::size_t number_in(Tokens argument) {
  return parse_number<std::size_t>(argument.front().text).value_or(0);
}

void set_integer_range(ColumnType& type, bool is_signed, int bits) {
  const std::string power = fmt::format("{:.0f}", std::ldexp(1.0, is_signed ? bits - 1 : bits));
  type.kind = Kind::integer;
  type.least = is_signed ? power : "0";
  type.most = power;
  --type.most.back();  // No power of two ends in 0.
}

void set_time_range(ColumnType& type, std::string_view name) {
  const bool is_wide = name == "Date32" || name == "DateTime64";
  type.least = is_wide ? "1900" : "1970";
  type.most = name == "Date"    ? "2149-06-06 23:59:59"
              : !is_wide        ? "2106-02-07 06:28:15"
              : type.scale == 9 ? "2262-04-11 23:47:15"
                                : "2299-12-31 23:59:59";
}

ColumnType read_type(Tokens tokens);

void read_arguments(ColumnType& type, std::string_view name, const std::vector<Tokens>& arguments) {
  switch (type.kind) {
    case Kind::fixed_string:
      type.size = number_in(arguments.at(0));
      break;
    case Kind::floating:
      type.size = parse_number<std::size_t>(name.substr(name.size() - 2)).value_or(0);
      break;
    case Kind::decimal:
      type.scale = number_in(arguments.at(1));
      type.size = number_in(arguments[0]) - type.scale;
      break;
    case Kind::date:
    case Kind::date_time:
    case Kind::time:
      if (name.ends_with("64")) type.scale = number_in(arguments.at(0));
      set_time_range(type, name);
      break;
    case Kind::enumeration:
      for (const Tokens each : arguments) {
        type.names.emplace_back(each[0].name(), text_of(each.subspan(2)));
      }
      break;
    case Kind::array:
    case Kind::tuple:
    case Kind::map:
      for (const Tokens each : arguments) {
        const bool is_named = each.size() > 1 && !each[1].is("(");
        type.elements.push_back(read_type(each.subspan(is_named ? 1 : 0)));
      }
      break;
    default:
      break;
  }
}

ColumnType read_type(Tokens tokens) {
  static const std::map<std::string_view, std::string_view> aliases{
      {"Point", "Tuple(Float64, Float64)"}, {"Ring", "Array(Point)"},
      {"LineString", "Array(Point)"},       {"MultiLineString", "Array(LineString)"},
      {"Polygon", "Array(Ring)"},           {"MultiPolygon", "Array(Polygon)"}};
  static const std::map<std::string_view, Kind> kinds{{"String", Kind::string},
                                                      {"FixedString", Kind::fixed_string},
                                                      {"Enum8", Kind::enumeration},
                                                      {"Enum16", Kind::enumeration},
                                                      {"UUID", Kind::uuid},
                                                      {"Bool", Kind::boolean},
                                                      {"IPv4", Kind::ipv4},
                                                      {"IPv6", Kind::ipv6},
                                                      {"Decimal", Kind::decimal},
                                                      {"BFloat16", Kind::floating},
                                                      {"Float32", Kind::floating},
                                                      {"Float64", Kind::floating},
                                                      {"Date", Kind::date},
                                                      {"Date32", Kind::date},
                                                      {"DateTime", Kind::date_time},
                                                      {"DateTime64", Kind::date_time},
                                                      {"Time", Kind::time},
                                                      {"Time64", Kind::time},
                                                      {"Array", Kind::array},
                                                      {"Tuple", Kind::tuple},
                                                      {"Map", Kind::map},
                                                      {"JSON", Kind::json}};

  const std::string_view name = tokens.front().text;
  const std::vector<Tokens> arguments = arguments_of(tokens);
  if (aliases.contains(name)) return ColumnType::parse(aliases.at(name));
  if (name == "LowCardinality" || name == "SimpleAggregateFunction") {
    return read_type(arguments.back());
  }
  if (name == "Nested") return ColumnType::parse("Array(Tuple" + text_of(tokens.subspan(1)) + ')');
  if (name == "Nullable") {
    ColumnType inner = read_type(arguments.at(0));
    inner.is_nullable = true;
    return inner;
  }

  ColumnType type{.text = text_of(tokens), .is_nullable = name == "Dynamic" || name == "Variant"};
  if (name.starts_with("Int") || name.starts_with("UInt")) {
    const auto bits = parse_number<int>(name.substr(name.find('t') + 1));
    if (bits) set_integer_range(type, name.starts_with("Int"), *bits);
  } else if (kinds.contains(name)) {
    type.kind = kinds.at(name);
    read_arguments(type, name, arguments);
  }
  return type;
}

}  // namespace

ColumnType ColumnType::parse(std::string_view text) {
  const std::vector<Token> tokens = tokenize(text);
  const std::vector<Tokens> arguments = arguments_of(tokens);
  if (!text.starts_with("Variant(Array(") || arguments.size() > 1) return read_type(tokens);
  ColumnType array = read_type(arguments[0]);
  array.is_nullable = true;
  return array;
}

bool ColumnType::needs_reading_back() const {
  return kind == Kind::json || kind == Kind::opaque ||
         std::ranges::any_of(elements, &ColumnType::needs_reading_back);
}

}  // namespace interlock::clickhouse

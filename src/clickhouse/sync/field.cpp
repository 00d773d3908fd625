#include "clickhouse/sync/field.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include <fmt/format.h>

#include "clickhouse/client/result.hpp"
#include "clickhouse/client/sql.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::size_t date_length = 10;

bool is_digits(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter >= '0' && letter <= '9'; });
}

bool take(std::string_view& rest, char letter) {
  if (!rest.starts_with(letter)) return false;
  rest.remove_prefix(1);
  return true;
}

/// From the digits of a `bytea`, after its `\x`.
void append_bytes(std::string_view hex, std::string& out) {
  for (std::size_t at = hex.find('x') + 1; at < hex.size(); at += 2) {
    out.append("\\x").append(hex.substr(at, 2));
  }
}

}  // namespace

Field::Field(std::string_view type, Source source) : type_{type}, source_{source} {
  for (;;) {
    const std::size_t open = type.find('(');
    const std::string_view name = type.substr(0, open);
    const std::string_view inner =
        open == npos ? "" : type.substr(open + 1, type.size() - open - 2);
    if (name == "Array") element_.emplace_back(inner, source);
    if (name == "SimpleAggregateFunction") {
      type = inner.substr(inner.find(", ") + 2);
    } else if (name == "Nullable" || name == "LowCardinality") {
      nullable_ = nullable_ || name == "Nullable";
      type = inner;
    } else {
      read_type(name, split(inner, ','));
      return;
    }
  }
}

void Field::read_type(std::string_view name, const std::vector<std::string_view>& arguments) {
  static const std::map<std::string_view, Kind> kinds{
      {"String", Kind::string},  {"Float32", Kind::float32}, {"Float64", Kind::float64},
      {"Bool", Kind::boolean},   {"Array", Kind::array},     {"Decimal", Kind::decimal},
      {"Date", Kind::date},      {"Date32", Kind::date},     {"DateTime", Kind::time},
      {"DateTime64", Kind::time}};
  if (const auto found = kinds.find(name); found != kinds.end()) kind_ = found->second;
  nullable_ = nullable_ || name == "Dynamic" || name == "Variant";

  const bool is_unsigned = name.starts_with("UInt");
  const auto bits = is_unsigned || name.starts_with("Int")
                        ? parse_number<int>(name.substr(is_unsigned ? 4 : 3))
                        : std::nullopt;
  if (bits && *bits <= 64) {
    kind_ = Kind::integer;
    most_ = std::numeric_limits<std::uint64_t>::max() >> (64 - *bits + (is_unsigned ? 0 : 1));
    least_ = is_unsigned ? 0 : -static_cast<std::int64_t>(most_) - 1;
  } else if (bits) {
    kind_ = Kind::decimal;
    whole_digits_ = *bits == 128 ? 38 : 76;
  } else if (kind_ == Kind::decimal) {
    scale_ = parse_number<std::size_t>(arguments.at(1).substr(1)).value_or(0);
    whole_digits_ = parse_number<std::size_t>(arguments[0]).value_or(scale_) - scale_;
  }
  if (kind_ == Kind::decimal) least_ = is_unsigned ? 0 : -1;
  read_time_range(name, arguments);
}

void Field::read_time_range(std::string_view name, const std::vector<std::string_view>& arguments) {
  const bool is_wide = name == "Date32" || name == "DateTime64";
  begin_ = is_wide ? "1900" : "1970";
  end_ = name == "Date"        ? "2149-06-07"
         : !is_wide            ? "2106-02-07 06:28:16"
         : arguments[0] == "9" ? "2262-04-11 23:47:16"
                               : "2300";
}

bool Field::is_fully_checked() const {
  if (kind_ == Kind::array) return element_[0].is_fully_checked();
  if (kind_ == Kind::date || kind_ == Kind::time) return source_ == Source::time;
  return kind_ != Kind::other;
}

void Field::convert(std::string_view copied, std::string& out) const {
  if (copied == "\\N") return append_null(copied, out);
  if (kind_ == Kind::array) {
    const std::string text = unescape(copied);
    std::string_view rest = text;
    // Such as `[0:1]={1,2}`, for an array that does not count from 1.
    if (rest.starts_with('[')) rest.remove_prefix(rest.find('=') + 1);
    append_array(rest, out);
    if (!rest.empty()) refuse(text);
  } else if (source_ == Source::bytes) {
    if (kind_ != Kind::string && kind_ != Kind::other) refuse(copied);
    append_bytes(copied, out);
  } else {
    append_plain(copied, out);  // The two formats escape alike.
  }
}

void Field::append_null(std::string_view spelling, std::string& out) const {
  if (!nullable_) throw Misfit{"NULL does not fit " + type_};
  out += spelling;
}

void Field::append_plain(std::string_view text, std::string& out) const {
  if (kind_ == Kind::date || kind_ == Kind::time) return append_time(text, out);
  if (kind_ == Kind::boolean || kind_ == Kind::integer) {
    const bool is_bool = kind_ == Kind::boolean;
    if (text == "t" || text == "1") text = is_bool ? "true" : "1";
    if (text == "f" || text == "0") text = is_bool ? "false" : "0";
  }
  if (!fits(text)) refuse(text);
  out += text;
}

bool Field::fits(std::string_view text) const {
  if (kind_ == Kind::integer) return fits_integer(text);
  if (kind_ == Kind::decimal) return fits_decimal(text);
  if (kind_ == Kind::float32) return parse_number<float>(text).has_value();
  if (kind_ == Kind::float64) return parse_number<double>(text).has_value();
  return kind_ != Kind::boolean || text == "true" || text == "false";
}

bool Field::fits_integer(std::string_view text) const {
  if (text.starts_with('-')) {
    const auto number = parse_number<std::int64_t>(text);
    return number && *number >= least_ && least_ < 0;
  }
  const auto number = parse_number<std::uint64_t>(text);
  return number && *number <= most_;
}

bool Field::fits_decimal(std::string_view text) const {
  if (least_ < 0) take(text, '-');
  const std::size_t point = text.find('.');
  const std::string_view whole = text.substr(0, point);
  const std::string_view fraction = point == npos ? "" : text.substr(point + 1);
  const bool is_wide_integer = type_.find("Decimal") == npos;
  return !whole.empty() && is_digits(whole) && is_digits(fraction) &&
         (whole == "0" || whole.size() <= whole_digits_) &&
         fraction.find_last_not_of('0') + 1 <= scale_ && (point == npos || !is_wide_integer);
}

// PostgreSQL prints times in UTC here. One without a zone counts as UTC too.
void Field::append_time(std::string_view text, std::string& out) const {
  const bool is_date = text.size() == date_length;
  if (text.size() < date_length || text[4] != '-' || text < begin_ || text >= end_ ||
      text.ends_with("BC") || (kind_ == Kind::date && !is_date)) {
    refuse(text);
  }
  out += text;
  if (kind_ == Kind::date) return;
  if (is_date) out += " 00:00:00";
  if (text.find_first_of("+-Z", date_length) == npos) out += "+00";
}

void Field::append_array(std::string_view& rest, std::string& out) const {
  const std::string_view whole = rest;
  if (!take(rest, '{')) refuse(whole);
  out += '[';
  for (bool is_first = true; !take(rest, '}'); is_first = false) {
    if (!is_first && !take(rest, ',')) refuse(whole);
    if (!is_first) out += ',';
    element_[0].append_element(rest, out);
  }
  out += ']';
}

void Field::append_element(std::string_view& rest, std::string& out) const {
  if (kind_ == Kind::array) return append_array(rest, out);
  if (rest.starts_with('{')) throw Misfit{"an array does not fit " + type_};
  const bool is_quoted = take(rest, '"');
  const std::string_view ends = is_quoted ? "\"" : ",}";
  std::string text;
  for (; !rest.empty() && ends.find(rest[0]) == npos; rest.remove_prefix(1)) {
    if (rest.size() > 1) take(rest, '\\');
    text += rest[0];
  }
  if (is_quoted) take(rest, '"');
  if (!is_quoted && text == "NULL") return append_null(text, out);

  const bool is_text = kind_ == Kind::string || kind_ == Kind::other;
  if (is_text && source_ != Source::bytes) {
    out += quote_string(text);
    return;
  }
  const char* const quote = is_text || kind_ == Kind::date || kind_ == Kind::time ? "'" : "";
  out += quote;
  is_text ? append_bytes(text, out) : append_plain(text, out);
  out += quote;
}

void Field::refuse(std::string_view text) const {
  throw Misfit{fmt::format("{} does not fit {}", in_quotes(text), type_)};
}

}  // namespace interlock::clickhouse

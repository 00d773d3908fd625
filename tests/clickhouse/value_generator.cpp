#include "clickhouse/value_generator.hpp"

#include <bit>
#include <chrono>
#include <cmath>
#include <cstdint>

#include <fmt/format.h>

#include "support/text.hpp"

namespace interlock::test {
namespace {

using Random = std::mt19937_64;

std::int64_t below(Random& random, std::int64_t end) {
  return static_cast<std::int64_t>(random() % end);
}

bool goes_wrong(Random& random) {
  return below(random, 6) == 0;
}

template <class T>
T pick(Random& random, const std::vector<T>& choices) {
  return choices[below(random, std::ssize(choices))];
}

std::string digits(Random& random, std::int64_t count) {
  std::string text;
  while (std::ssize(text) < count) text += static_cast<char>('1' + below(random, 9));
  return text;
}

std::string from_bytes(std::string_view bytes) {
  return fmt::format("unhex('{}')", to_hex(std::vector<unsigned char>{bytes.begin(), bytes.end()}));
}

Example bare(const std::string& text, std::optional<std::string> expected = {}) {
  return {text, text, std::move(expected)};
}

Example textual(const std::string& text, std::optional<std::string> expected = {}) {
  std::string literal = "'";
  for (const char letter : text) {
    if (letter == '\'' || letter == '\\') literal += '\\';
    literal += letter;
  }
  return {text, literal + '\'', std::move(expected)};
}

ValueType one_of(std::string name, const std::vector<Example>& right,
                 const std::vector<Example>& wrong) {
  return {std::move(name),
          [=](Random& random) { return pick(random, goes_wrong(random) ? wrong : right); }};
}

ValueType string_type() {
  return {"String", [](Random& random) {
            std::string text;
            for (auto count = below(random, 5); count > 0; --count) {
              text += pick<std::string>(
                  random, {"a", "é😀", "'", "\"", "\\", "\\N", "\t", "\n", "\r", "\v", "\x01", ",",
                           ":", "{", "]", ")", " ", "NULL", "\\x41"});
            }
            return textual(text, from_bytes(text));
          }};
}

ValueType integer_type(int bits, bool is_signed) {
  const std::string name = fmt::format("{}Int{}", is_signed ? "" : "U", bits);
  const std::string power = fmt::format("{:.0f}", std::ldexp(1.0, is_signed ? bits - 1 : bits));
  const auto moved = [&](int by) {
    return power.substr(0, power.size() - 1) + static_cast<char>(power.back() + by);
  };
  const auto same = [&](const std::string& text) {
    return bare(text, fmt::format("to{}('{}')", name, text));
  };
  return one_of(name, {same(moved(-1)), same(is_signed ? '-' + power : "0"), bare("1.20e1", "12")},
                {bare(power), bare(is_signed ? '-' + moved(1) : "-1"), bare("1.5"), bare("0x10"),
                 bare("1e99")});
}

ValueType decimal_type(int precision, int scale) {
  return {fmt::format("Decimal({}, {})", precision, scale), [=](Random& random) {
            if (goes_wrong(random)) {
              return bare(pick<std::string>(random, {digits(random, precision - scale + 1),
                                                     "0." + digits(random, scale + 1), "NaN"}));
            }
            std::string text = below(random, 2) == 0 ? "-" : "";
            text += digits(random, 1 + below(random, precision - scale)) + '.';
            text += digits(random, 1 + below(random, scale));
            return bare(text + "00", fmt::format("toDecimal256('{}', {})", text, scale));
          }};
}

template <class Float, class Bits>
ValueType float_type() {
  return {
      fmt::format("Float{}", sizeof(Float) * 8), [](Random& random) {
        if (goes_wrong(random)) {
          return bare(pick<std::string>(
              random, {"9007199254740993", "1e999", "1e-999", "0.12345678901234567890123", "1f"}));
        }
        const auto bits = static_cast<Bits>(random());
        const auto value = std::bit_cast<Float>(bits);
        if (!std::isfinite(value) || below(random, 8) == 0) return bare("-Infinity", "-inf");
        return bare(fmt::format("{:.{}e}", value, std::numeric_limits<Float>::max_digits10 - 1),
                    fmt::format("reinterpretAsFloat{0}(toUInt{0}({1}))", sizeof(Float) * 8, bits));
      }};
}

std::string date_text(std::int64_t day) {
  const std::chrono::year_month_day date{std::chrono::sys_days{std::chrono::days{day}}};
  return fmt::format("{}-{:02}-{:02}", int{date.year()}, unsigned{date.month()},
                     unsigned{date.day()});
}

ValueType date_type(const std::string& name, std::int64_t first, std::int64_t last) {
  return {name, [=](Random& random) {
            if (goes_wrong(random)) {
              return textual(
                  pick<std::string>(random, {date_text(first - 1), date_text(last + 1),
                                             "2027-02-29", "2027-13-01", "2027-01-01 10:00", ""}));
            }
            const auto day =
                pick<std::int64_t>(random, {first, last, first + below(random, last - first)});
            return textual(date_text(day), fmt::format("toDate32('1970-01-01') + {}", day));
          }};
}

ValueType date_time_type(int scale) {
  const std::int64_t first_day = scale == 0 ? 1 : -25'566;
  const std::int64_t last_day = scale == 0 ? 49'700 : 106'700;
  const std::string name =
      scale == 0 ? "DateTime('Asia/Tokyo')" : fmt::format("DateTime64({}, 'Europe/Berlin')", scale);
  return {name, [=](Random& random) {
            if (goes_wrong(random)) {
              return textual(pick<std::string>(
                  random, {"1899-12-31 23:59:59", "2300-01-01", "2027-04-31 00:00:00",
                           "2027-01-01 24:30:00", "2027-01-01 10:00:00.0000000001",
                           "2027-01-01 10:00:00 MSK"}));
            }
            const std::int64_t day = first_day + below(random, last_day - first_day);
            const std::int64_t second = below(random, 86'400);
            const std::string fraction = digits(random, scale);
            const auto [zone, offset] = pick<std::pair<const char*, int>>(
                random, {{"", 0}, {"Z", 0}, {"+05:30", 19'800}, {"-08", -28'800}});
            const std::int64_t ticks =
                (day * 86'400 + second - offset) * std::llround(std::pow(10, scale)) +
                parse_number<int>(fraction).value_or(0);
            return textual(
                fmt::format("{}{}{:02}:{:02}:{:02}.{}0{}", date_text(day), day % 2 == 0 ? ' ' : 'T',
                            second / 3600, second / 60 % 60, second % 60, fraction, zone),
                fmt::format("toDateTime64(reinterpret(toInt64({0}), 'Decimal64({1})'), {1})", ticks,
                            scale));
          }};
}

ValueType json_type() {
  const auto same = [](const std::string& text) { return textual(text, from_bytes(text)); };
  return one_of(
      "JSON",
      {same("{}"), same(R"({"b": [1, 2], "a": {"c": "é\n'"}})"),
       same(R"({"n": 18446744073709551615, "f": 0.10})")},
      {textual(R"({"a": null})"), textual(R"({"a.b": 1})"), textual(R"({"a": {}})"), textual("[1]"),
       textual(R"({"a": 1, "a": 2})"), textual(R"({"n": 18446744073709551617})"), textual("{")});
}

ValueType nullable(const ValueType& inner) {
  return {fmt::format("Nullable({})", inner.name), [=](Random& random) {
            return below(random, 4) == 0 ? Example{{}, "NULL", "NULL"} : inner.make(random);
          }};
}

/// Any part may be a NULL where none is allowed.
Example compose(Random& random, const std::vector<ValueType>& types, std::string_view brackets,
                std::string_view function) {
  Example whole{"", std::string{brackets[0]}, fmt::format("{}(", function)};
  for (const ValueType& type : types) {
    const bool is_null = !type.name.starts_with("Nullable") && below(random, 40) == 0;
    const Example part = is_null ? Example{{}, "NULL", {}} : type.make(random);
    const bool is_value = function == "map" && whole.elements.size() % 2 == 1;
    const char* const separator = whole.elements.empty() ? "" : ", ";
    whole.literal += (is_value ? ":" : separator) + part.literal;
    whole.elements.push_back(part.text);
    if (!part.expected) whole.expected.reset();
    if (whole.expected)
      *whole.expected += fmt::format("{}CAST({} AS {})", separator, *part.expected, type.name);
  }
  whole.text = whole.literal += brackets[1];
  if (whole.expected) *whole.expected += ')';
  return whole;
}

}  // namespace

std::vector<ValueType> leaf_types() {
  const std::string uuid = "12345678-abcd-1234-EF01-123456789012";
  std::vector<ValueType> types{
      string_type(),
      json_type(),
      float_type<double, std::uint64_t>(),
      float_type<float, std::uint32_t>(),
      date_type("Date", 0, 65'535),
      date_type("Date32", -25'567, 120'529),
      decimal_type(9, 2),
      decimal_type(38, 20),
      decimal_type(76, 38),
      one_of("UUID", {textual(uuid, fmt::format("toUUID('{}')", uuid))},
             {textual(uuid.substr(1) + 'a'), textual('g' + uuid.substr(1)), textual(uuid + '0')}),
      one_of("IPv4", {textual("1.0.0.255", "toIPv4(16777471)")},
             {textual("1.2.3"), textual("1.2.3.256")}),
      one_of("IPv6", {textual("2001:DB8:0::1", "toIPv6('2001:db8::1')")}, {textual("::1/64")}),
      one_of("Bool", {bare("t", "true"), bare("false", "false")}, {bare("2")}),
      one_of("BFloat16", {bare("1.5", "1.5"), bare("-256", "-256")}, {bare("257"), bare("0.1")}),
      one_of("FixedString(2)", {textual("é", "'é'"), textual("a'", "'a\\''")},
             {textual("a"), textual("abc")}),
      one_of("Enum8('a, b' = 1, '1' = -2)", {textual("a, b", "1"), textual("1", "-2")},
             {textual("-2"), textual("")}),
      one_of("Time64(3)", {textual("-100:00:01.5", "'-100:00:01.500'")},
             {textual("1000:00:00"), textual("12:61:00"), textual("12:00:00.0001")})};
  for (const int scale : {0, 3, 6, 9}) types.push_back(date_time_type(scale));
  for (const int bits : {8, 16, 32, 64, 128, 256}) {
    types.push_back(integer_type(bits, true));
    types.push_back(integer_type(bits, false));
  }
  return types;
}

ValueType nested_type(Random& random, int depth) {
  if (depth == 0) {
    const ValueType leaf = below(random, 8) == 0 ? json_type() : pick(random, leaf_types());
    return below(random, 3) == 0 ? nullable(leaf) : leaf;
  }
  const ValueType inner = nested_type(random, depth - 1);
  const std::int64_t shape = below(random, 3);
  if (shape == 0) {
    return {fmt::format("Array({})", inner.name), [=](Random& own) {
              return compose(own, std::vector<ValueType>(below(own, 3), inner), "[]", "array");
            }};
  }
  if (shape == 1) {
    const ValueType first = nested_type(random, static_cast<int>(below(random, depth)));
    return {fmt::format("Tuple({}, {})", first.name, inner.name),
            [=](Random& own) { return compose(own, {first, inner}, "()", "tuple"); }};
  }
  const ValueType key = below(random, 2) == 0 ? string_type() : integer_type(8, false);
  return {fmt::format("Map({}, {})", key.name, inner.name),
          [=](Random& own) { return compose(own, {key, inner}, "{}", "map"); }};
}

}  // namespace interlock::test

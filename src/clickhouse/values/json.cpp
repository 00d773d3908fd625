#include <cmath>
#include <cstdint>
#include <optional>

#include <nlohmann/json.hpp>

#include "clickhouse/values/scalars.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

using Json = nlohmann::json;

constexpr int most_depth = 100;

bool survives_parsing(std::string_view number) {
  static const ColumnType float64 = ColumnType::parse("Float64");
  std::string unused;
  return parse_number<std::int64_t>(number) || parse_number<std::uint64_t>(number) ||
         append_float(float64, number, unused);
}

/// Counts the keys of a valid document. Returns nothing if it is nested too deeply, or if parsing
/// would round one of its numbers.
std::optional<std::size_t> count_keys(std::string_view json) {
  std::size_t keys = 0;
  int depth = 0;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char letter = json[at];
    if (letter == '"') {
      for (++at; json[at] != '"'; ++at) at += json[at] == '\\' ? 1 : 0;
    } else if (letter == '-' || (letter >= '0' && letter <= '9')) {
      const std::string_view number =
          json.substr(at, json.find_first_not_of("0123456789+-.eE", at) - at);
      if (!survives_parsing(number)) return std::nullopt;
      at += number.size() - 1;
    } else if (letter == '{' || letter == '[') {
      if (++depth > most_depth) return std::nullopt;
    } else if (letter == '}' || letter == ']') {
      --depth;
    } else if (letter == ':') {
      ++keys;
    }
  }
  return keys;
}

bool drop_zero_fraction(int /*depth*/, Json::parse_event_t event, Json& value) {
  if (event != Json::parse_event_t::value || !value.is_number_float()) return true;
  const auto number = value.get<double>();
  if (number == std::trunc(number) && std::abs(number) < 0x1p53) {
    value = static_cast<std::int64_t>(number);
  }
  return true;
}

}  // namespace

bool append_json(std::string_view text, std::string& out) {
  const bool is_valid = text.find('\0') == std::string_view::npos && Json::accept(text);
  const std::optional<std::size_t> keys = is_valid ? count_keys(text) : std::nullopt;
  if (!keys) return false;
  const std::string printed = Json::parse(text, drop_zero_fraction).dump();
  out += printed;
  // Of two equal keys, parsing keeps one.
  return printed.starts_with('{') && count_keys(printed) == keys;
}

}  // namespace interlock::clickhouse

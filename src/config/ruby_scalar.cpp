// Ruby follows YAML 1.1, with some habits of its own. The tests compare this with it.

#include "config/ruby_scalar.hpp"

#include <algorithm>
#include <chrono>
#include <optional>

#include <fmt/format.h>

#include "support/text.hpp"

namespace interlock::config {
namespace {

using Type = RubyScalar::Type;
using Reading = std::optional<RubyScalar>;

constexpr std::string_view digits = "0123456789";

/// Takes text apart from the left.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_{text} {}

  bool at_end() const { return rest_.empty(); }
  /// The longest run of these characters, up to `most` of them.
  std::string_view run_of(std::string_view characters, std::size_t most = std::string_view::npos) {
    const std::string_view run =
        rest_.substr(0, std::min(rest_.find_first_not_of(characters), most));
    rest_.remove_prefix(run.size());
    return run;
  }
  bool skip_one_of(std::string_view characters) { return !run_of(characters, 1).empty(); }
  /// Returns "-" or "".
  std::string_view sign() { return run_of("+-", 1) == "-" ? "-" : ""; }

 private:
  std::string_view rest_;
};

std::string without_separators(std::string_view number) {
  std::string bare{number};
  std::erase_if(bare, [](char each) { return each == '_' || each == ','; });
  return bare;
}

bool starts_with_digit(std::string_view text) {
  return text.find_first_of(digits) == 0;
}

Reading read_word(std::string_view text) {
  if (text.size() > 5) return std::nullopt;
  const std::string word = lowercase(text);
  if (word.empty() || word == "~" || word == "null") return RubyScalar{Type::null, ""};
  if (word == "true" || word == "yes" || word == "on") return RubyScalar{Type::boolean, "true"};
  if (word == "false" || word == "no" || word == "off") return RubyScalar{Type::boolean, "false"};
  if (word == ".inf" || word == "+.inf" || word == "-.inf" || word == ".nan") {
    return RubyScalar{Type::other, std::string{text}};
  }
  return std::nullopt;
}

Reading read_symbol(std::string_view text) {
  if (text.size() < 2 || !text.starts_with(':') || text.find('\n') != std::string_view::npos) {
    return std::nullopt;
  }
  text.remove_prefix(1);
  if (const std::size_t end = text.rfind(text.front());
      end > 0 && (text.starts_with('"') || text.starts_with('\''))) {
    text = text.substr(1, end - 1);
    if (text.starts_with(':')) text.remove_prefix(1);
  }
  return RubyScalar{Type::symbol, std::string{text}};
}

Reading read_date_or_time(std::string_view text) {
  Scanner scanner{text};
  const std::string_view year = scanner.run_of(digits);
  if (year.size() != 4 || !scanner.skip_one_of("-")) return std::nullopt;
  const auto month = parse_number<unsigned>(scanner.run_of(digits, 2));
  if (!month || !scanner.skip_one_of("-")) return std::nullopt;
  const auto day = parse_number<unsigned>(scanner.run_of(digits, 2));
  if (!day) return std::nullopt;
  if (scanner.at_end()) {
    const auto date = std::chrono::year{parse_number<int>(year).value_or(0)} /
                      std::chrono::month{*month} / std::chrono::day{*day};
    if (!date.ok()) return std::nullopt;
    return RubyScalar{Type::date, fmt::format("{}-{:02}-{:02}", year, *month, *day)};
  }
  const auto skip_sixtieths = [&] {
    return scanner.skip_one_of(":") && scanner.run_of(digits).size() == 2;
  };
  const bool has_time = !scanner.run_of("Tt \t").empty() && !scanner.run_of(digits, 2).empty() &&
                        skip_sixtieths() && skip_sixtieths();
  scanner.run_of("0123456789.:+-Z \t");
  return has_time && scanner.at_end() ? Reading{{Type::other, std::string{text}}} : std::nullopt;
}

/// `1:30:00`, and `1:30`, which to Ruby is also an hour and a half. A sign is the hours' alone.
Reading read_sexagesimal(std::string_view text) {
  Scanner scanner{text};
  const std::string_view sign = scanner.sign();
  const std::string_view hours = scanner.run_of("0123456789_");
  if (!starts_with_digit(hours)) return std::nullopt;
  std::int64_t seconds = 0;
  std::int64_t unit = 3600;
  while (unit > 1 && scanner.skip_one_of(":")) {
    const int part = parse_number<int>(scanner.run_of(digits, 2)).value_or(60);
    if (part >= 60) return std::nullopt;
    seconds += part * (unit /= 60);
  }
  const bool has_fraction = scanner.skip_one_of(".");
  const std::string_view fraction = has_fraction ? scanner.run_of("0123456789_") : "";
  if (unit == 3600 || !scanner.at_end()) return std::nullopt;

  const auto whole_hours =
      parse_number<std::int32_t>(std::string{sign} + without_separators(hours));
  if (!whole_hours || hours.find("__") != std::string_view::npos ||
      fraction.find('_') != std::string_view::npos) {
    return RubyScalar{Type::other, std::string{text}};
  }
  seconds += std::int64_t{*whole_hours} * 3600;
  if (!has_fraction) return RubyScalar{Type::integer, std::to_string(seconds)};
  const double part = parse_number<double>(fmt::format("0.{}0", fraction)).value_or(0);
  return RubyScalar{Type::real, fmt::format("{:#}", static_cast<double>(seconds) +
                                                        (part * static_cast<double>(unit)))};
}

/// It needs a point, and its exponent needs a sign: `41e7` is a string.
Reading read_real(std::string_view text) {
  Scanner scanner{text};
  const std::string_view sign = scanner.sign();
  const std::string_view whole = scanner.run_of("0123456789_,");
  if (!(whole.empty() || starts_with_digit(whole)) || !scanner.skip_one_of("."))
    return std::nullopt;
  const std::string_view fraction = scanner.run_of(digits);
  std::string exponent;
  if (scanner.skip_one_of("eE")) {
    const std::string_view exponent_sign = scanner.run_of("+-", 1);
    const std::string_view power = scanner.run_of(digits);
    if (exponent_sign.empty() || power.empty()) return std::nullopt;
    exponent = fmt::format("e{}{}", exponent_sign, power);
  }
  if (!scanner.at_end() || (whole.empty() && fraction.empty())) return std::nullopt;

  std::string units = '0' + without_separators(whole);
  units.erase(0, std::min(units.find_first_not_of('0'), units.size() - 1));
  std::string json =
      fmt::format("{}{}.{}{}", sign, units, fraction.empty() ? "0" : fraction, exponent);
  if (!parse_number<double>(json)) return RubyScalar{Type::other, std::string{text}};
  return RubyScalar{Type::real, std::move(json)};
}

/// Each separator stands between two digits.
bool is_grouped_decimal(std::string_view number) {
  Scanner scanner{number};
  while (!scanner.run_of(digits).empty()) {
    if (scanner.at_end()) return true;
    scanner.skip_one_of("_,");
  }
  return false;
}

Reading read_integer(std::string_view text) {
  const std::string sign{Scanner{text}.sign()};
  std::string_view number = text.substr(text.find_first_of("+-") == 0 ? 1 : 0);
  if (!number.starts_with('0')) {
    if (!is_grouped_decimal(number)) return std::nullopt;
    return RubyScalar{Type::integer, sign + without_separators(number)};
  }
  const int base = number.starts_with("0x") ? 16 : number.starts_with("0b") ? 2 : 8;
  const std::string bare = without_separators(number.substr(base == 8 ? 0 : 2));
  std::uint64_t value = 0;
  const char* const end = bare.data() + bare.size();
  const auto [stop, error] = std::from_chars(bare.data(), end, value, base);
  if (bare.empty() || stop != end) return std::nullopt;
  if (error != std::errc{}) return RubyScalar{Type::other, std::string{text}};
  return RubyScalar{Type::integer, (value == 0 ? "" : sign) + std::to_string(value)};
}

}  // namespace

RubyScalar RubyScalar::read(std::string_view plain) {
  for (const auto reader :
       {read_word, read_symbol, read_date_or_time, read_sexagesimal, read_real, read_integer}) {
    if (Reading reading = reader(plain)) return std::move(*reading);
  }
  return {Type::string, std::string{plain}};
}

}  // namespace interlock::config

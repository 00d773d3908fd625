#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "clickhouse/values/scalars.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

/// A number in decimal notation, exactly.
struct Numeral {
  static std::optional<Numeral> parse(std::string_view text) {
    Numeral number;
    number.is_negative = take(text, '-');
    if (!number.is_negative) take(text, '+');
    const std::string_view whole = take_digits(text);
    const std::string_view fraction = take(text, '.') ? take_digits(text) : "";
    std::optional<std::int16_t> exponent = 0;
    const bool has_exponent = take(text, 'e') || take(text, 'E');
    if (has_exponent) {
      take(text, '+');
      exponent = parse_number<std::int16_t>(text);
    }
    if (whole.size() + fraction.size() == 0 || !exponent || (!has_exponent && !text.empty())) {
      return std::nullopt;
    }
    number.digits.append(whole).append(fraction);
    const std::size_t zeros = std::min(number.digits.find_first_not_of('0'), number.digits.size());
    number.digits.erase(0, zeros);
    number.digits.resize(without_trailing_zeros(number.digits).size());
    if (number.digits.empty()) return number;
    number.point = std::ssize(whole) - static_cast<std::int64_t>(zeros) + *exponent;
    number.precision = std::max(std::ssize(number.digits), has_exponent ? 0 : number.point);
    return number;
  }

  std::int64_t fraction_digits() const { return std::ssize(digits) - point; }

  void append_to(std::string& out) const {
    if (is_negative && !digits.empty()) out += '-';
    if (point <= 0) out += '0';
    if (point > 0) out.append(digits, 0, point);
    if (fraction_digits() <= 0) {
      out.append(-fraction_digits(), '0');
    } else {
      out.append(".").append(std::max<std::int64_t>(-point, 0), '0');
      out.append(digits, std::max<std::int64_t>(point, 0));
    }
  }

  bool is_negative = false;
  /// Without zeros at either end, so 0 has none.
  std::string digits;
  /// How many places lie between the first digit and the point.
  std::int64_t point = 0;
  /// The digits that count, which include the zeros that a whole number is written with.
  std::int64_t precision = 0;
};

bool is_within(const ColumnType& type, std::string_view integer) {
  const std::string& limit = take(integer, '-') ? type.least : type.most;
  return integer.size() != limit.size() ? integer.size() < limit.size() : integer <= limit;
}

template <class Float>
bool reads_the_same(Float value, std::string_view shortest, std::string_view text) {
  if (shortest == text || !std::isfinite(value)) return true;
  const std::optional<Numeral> given = Numeral::parse(text);
  if (!given) return false;
  const auto is_given = [&](std::string_view printed) {
    const Numeral number = *Numeral::parse(printed);
    return number.digits == given->digits && number.point == given->point &&
           std::ssize(number.digits) <= given->precision;
  };
  // At a power of two, the shortest digits that name a float need not be the nearest ones.
  if (given->precision == std::ssize(given->digits) && is_given(shortest)) return true;
  return is_given(fmt::format("{:.{}e}", value, std::max<std::int64_t>(given->precision - 1, 0)));
}

template <class Float>
bool append_float_of(std::string_view text, bool is_brain_float, std::string& out) {
  const std::optional<Float> value = parse_number<Float>(text);
  if (!value) return false;
  if (is_brain_float && (std::bit_cast<std::uint32_t>(static_cast<float>(*value)) & 0xffff) != 0) {
    return false;
  }
  // Without an exponent, this would print every digit of a large number.
  const bool is_large = std::abs(*value) >= 1 / std::numeric_limits<Float>::epsilon();
  std::array<char, 64> buffer{};
  char* const end =
      is_large
          ? std::to_chars(buffer.begin(), buffer.end(), *value, std::chars_format::scientific).ptr
          : std::to_chars(buffer.begin(), buffer.end(), *value).ptr;
  const std::string_view shortest{buffer.data(), end};
  if (!reads_the_same(*value, shortest, text)) return false;
  out += std::isnan(*value) ? "nan" : shortest;
  return true;
}

}  // namespace

bool append_boolean(std::string_view text, std::string& out) {
  const bool is_true = text == "t" || text == "true" || text == "1";
  out += is_true ? "true" : "false";
  return is_true || text == "f" || text == "false" || text == "0";
}

bool append_integer(const ColumnType& type, std::string_view text, std::string& out) {
  if (text == "t" || text == "f") text = text == "t" ? "1" : "0";
  std::string_view rest = text;
  take(rest, '-');
  if (const std::string_view digits = take_digits(rest);
      rest.empty() && !digits.empty() && digits[0] != '0') {
    out += text;
    return is_within(type, text);
  }
  const std::optional<Numeral> number = Numeral::parse(text);
  if (!number || number->fraction_digits() > 0) return false;
  const std::size_t start = out.size();
  number->append_to(out);
  return is_within(type, std::string_view{out}.substr(start));
}

bool append_decimal(const ColumnType& type, std::string_view text, std::string& out) {
  const std::optional<Numeral> number = Numeral::parse(text);
  if (!number || std::cmp_greater(number->point, type.size) ||
      std::cmp_greater(number->fraction_digits(), type.scale)) {
    return false;
  }
  number->append_to(out);
  return true;
}

bool append_float(const ColumnType& type, std::string_view text, std::string& out) {
  return type.size == 64 ? append_float_of<double>(text, false, out)
                         : append_float_of<float>(text, type.size == 16, out);
}

}  // namespace interlock::clickhouse

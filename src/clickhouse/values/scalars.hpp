#pragma once

// ClickHouse would wrap an integer, round a float, roll a date over and cut a decimal without a
// word. Each function here appends the one spelling of a value that the type holds as it is, and
// returns false for any other text.

#include <string>
#include <string_view>

#include "clickhouse/values/column_type.hpp"

namespace interlock::clickhouse {

bool append_boolean(std::string_view text, std::string& out);
bool append_integer(const ColumnType& type, std::string_view text, std::string& out);
bool append_decimal(const ColumnType& type, std::string_view text, std::string& out);
/// A float holds a number if, printed to as many digits, it reads the same.
bool append_float(const ColumnType& type, std::string_view text, std::string& out);

/// For a date too. It takes ISO 8601, where no zone means UTC.
bool append_date_time(const ColumnType& type, std::string_view text, std::string& out);
bool append_time(const ColumnType& type, std::string_view text, std::string& out);

bool append_uuid(std::string_view text, std::string& out);
bool append_address(const ColumnType& type, std::string_view text, std::string& out);
/// It sorts the keys and leaves out the spaces.
bool append_json(std::string_view text, std::string& out);

/// Removes `letter` from the front of `rest`, if it is there.
inline bool take(std::string_view& rest, char letter) {
  if (!rest.starts_with(letter)) return false;
  rest.remove_prefix(1);
  return true;
}

/// The same for any number of digits.
inline std::string_view take_digits(std::string_view& rest) {
  std::size_t count = 0;
  while (count < rest.size() && rest[count] >= '0' && rest[count] <= '9') ++count;
  const std::string_view digits = rest.substr(0, count);
  rest.remove_prefix(count);
  return digits;
}

inline std::string_view without_trailing_zeros(std::string_view digits) {
  return digits.substr(0, digits.find_last_not_of('0') + 1);
}

}  // namespace interlock::clickhouse

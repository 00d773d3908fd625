#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace interlock::clickhouse::rebuild {

/// A ClickHouse type, without the wrappers that leave its values as they are.
struct ValueType {
  static ValueType parse(std::string_view text);

  bool is_unsigned() const { return name.starts_with("UInt"); }
  bool is_integer() const { return bits() > 0; }
  bool is_float() const { return name.starts_with("Float") || name == "BFloat16"; }
  bool is_number() const { return is_integer() || is_float() || name == "Decimal"; }
  bool is_time() const { return name.starts_with("Date"); }
  /// Of an integer, and otherwise 0.
  int bits() const;
  /// Whether no value is below the type's default.
  bool starts_at_default() const;

  /// Whether a conversion keeps different values apart and in order.
  bool keeps_values_as(const ValueType& to) const;
  /// Whether it never turns two values round.
  bool keeps_order_as(const ValueType& to) const;
  /// Whether the converted parts of a sum add up to the converted sum, in a column of that type.
  bool keeps_sums_as(const ValueType& to, const ValueType& column) const;

  std::string name;
  std::vector<std::string> arguments;
  bool is_nullable = false;
};

}  // namespace interlock::clickhouse::rebuild

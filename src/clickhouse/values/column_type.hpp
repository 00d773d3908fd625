#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace interlock::clickhouse {

/// What a ClickHouse type can hold. Wrappers that do not change that are left out.
struct ColumnType {
  enum class Kind {
    string,
    fixed_string,
    enumeration,
    uuid,
    ipv4,
    ipv6,
    boolean,
    integer,
    decimal,
    floating,
    date,
    date_time,
    time,
    array,
    tuple,
    map,
    json,
    /// Only ClickHouse can tell what it makes of a value, as with Dynamic.
    opaque,
  };

  /// From its spelling in `system.columns`.
  static ColumnType parse(std::string_view text);

  /// Whether it is a Variant of one array, which is the only way for an array to be NULL.
  bool is_nullable_array() const { return kind == Kind::array && is_nullable; }
  /// Whether a value has to be read back to know that it is kept.
  bool needs_reading_back() const;

  /// For messages.
  std::string text;
  Kind kind = Kind::opaque;
  bool is_nullable = false;
  /// The bits of a float, the bytes of a FixedString, or a Decimal's digits before the point.
  std::size_t size = 0;
  /// Digits after the point.
  std::size_t scale = 0;
  /// The range of an integer, as digits without a sign, or of a date or a time, as text in UTC.
  std::string least{};
  std::string most{};
  /// An enum's names, each with its number.
  std::vector<std::pair<std::string, std::string>> names{};
  std::vector<ColumnType> elements{};
};

}  // namespace interlock::clickhouse

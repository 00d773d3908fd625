#pragma once

// Turns PostgreSQL's text into ClickHouse's. ClickHouse would wrap an integer, clamp a date, cut a
// decimal and replace a NULL without a word, so those are checked here.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/errors.hpp>

namespace interlock::clickhouse {

/// A value that its column cannot hold as it is.
class Misfit : public Error {
 public:
  using Error::Error;
};

class Field {
 public:
  /// What matters about a PostgreSQL type, or about the elements of an array.
  enum class Source { bytes, time, other };

  /// `type` is ClickHouse's.
  Field(std::string_view type, Source source);

  /// Appends a field of COPY's text format as one of TabSeparated. Throws Misfit.
  void convert(std::string_view copied, std::string& out) const;
  /// Whether ClickHouse is sure to take whatever `convert` lets through.
  bool is_fully_checked() const;

 private:
  enum class Kind { string, integer, decimal, float32, float64, boolean, date, time, array, other };

  void read_time_range(std::string_view name, const std::vector<std::string_view>& arguments);
  void read_type(std::string_view name, const std::vector<std::string_view>& arguments);
  void append_null(std::string_view spelling, std::string& out) const;
  void append_plain(std::string_view text, std::string& out) const;
  void append_time(std::string_view text, std::string& out) const;
  void append_array(std::string_view& rest, std::string& out) const;
  void append_element(std::string_view& rest, std::string& out) const;
  bool fits(std::string_view text) const;
  bool fits_integer(std::string_view text) const;
  bool fits_decimal(std::string_view text) const;
  [[noreturn]] void refuse(std::string_view text) const;

  std::string type_;
  Source source_;
  Kind kind_ = Kind::other;
  bool nullable_ = false;
  std::int64_t least_ = 0;
  std::uint64_t most_ = 0;
  std::size_t whole_digits_ = 0;
  std::size_t scale_ = 0;
  /// The range of a date or a time, as text in UTC; the end is past it.
  std::string_view begin_;
  std::string_view end_;
  /// One for an array.
  std::vector<Field> element_;
};

}  // namespace interlock::clickhouse

#pragma once

#include <string>
#include <string_view>

#include <interlock/errors.hpp>

#include "clickhouse/values/column_type.hpp"

namespace interlock::clickhouse {

/// A value that its column cannot hold as it is.
class Misfit : public Error {
 public:
  using Error::Error;
};

/// A PostgreSQL time that would fit but for its fraction of a second, as nearly all of its column's
/// values would.
class TooPrecise : public Misfit {
 public:
  using Misfit::Misfit;
};

/// What matters about a PostgreSQL type, or about the elements of an array.
struct SourceType {
  enum class Kind { bytes, integer, record, time, other };

  Kind kind = Kind::other;
  /// Between the elements of an array.
  char delimiter = ',';
};

/// Turns PostgreSQL's text for one column into ClickHouse's.
class Field {
 public:
  Field(std::string_view type, SourceType source)
      : type_{ColumnType::parse(type)}, source_{source} {}

  const ColumnType& type() const { return type_; }
  /// Appends a field of COPY's text format as one of TabSeparated. Throws Misfit.
  void convert(std::string_view copied, std::string& out) const;
  /// Appends a field of TabSeparated, from `convert` or from ClickHouse, so that equal values are
  /// spelled alike. Throws Misfit.
  void normalize(std::string_view field, std::string& out) const;

 private:
  ColumnType type_;
  SourceType source_;
};

}  // namespace interlock::clickhouse

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clickhouse/sync/destination.hpp"
#include "clickhouse/values/field.hpp"

namespace interlock::clickhouse {

struct SourceColumn {
  std::string name;
  SourceType type;
};

/// Turns rows with some of a table's columns from COPY's text format into TabSeparated. Lines come
/// without their newline, and are appended with it.
class RowFormat {
 public:
  /// Throws Error if the table lacks one of the columns.
  RowFormat(const Destination& destination, const std::vector<SourceColumn>& columns);

  const std::vector<std::string>& names() const { return names_; }
  const std::vector<Field>& fields() const { return fields_; }
  /// For SQL.
  const std::string& column_list() const { return column_list_; }
  /// For a table function: each column with its type.
  const std::string& structure() const { return structure_; }
  /// The table's other columns.
  const std::vector<Column>& unfilled() const { return unfilled_; }
  /// The first of those that would silently get zeros.
  const Column* column_without_default() const;

  /// If the row does not fit, appends nothing and returns why. Throws Error if it has other
  /// columns, or a time that is too precise.
  std::optional<std::string> convert(std::string_view copied, std::string& out) const;
  /// Each field of a line that `convert` made, or that ClickHouse printed, so that equal values are
  /// spelled alike.
  std::vector<std::string> normalize_converted(std::string_view line) const;
  std::vector<std::string> normalize_printed(std::string_view line) const;

 private:
  bool is_escaped_twice(std::size_t index) const;
  std::string normalize(std::size_t index, std::string_view field) const;

  std::vector<std::string> names_;
  std::vector<Field> fields_;
  std::vector<Column> unfilled_;
  std::string column_list_;
  std::string structure_;
  bool escapes_variants_twice_ = false;
};

}  // namespace interlock::clickhouse

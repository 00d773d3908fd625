#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clickhouse/client/catalog.hpp"
#include "clickhouse/sync/field.hpp"

namespace interlock::clickhouse {

/// A table that takes a batch once however often it is sent, and whose views do the same.
class Destination {
 public:
  /// Throws Error, with the statements that fix it, if some table would take a batch twice.
  Destination(const Client& client, const TableName& name);

  const Table& table() const { return table_; }
  /// For one batch. The window counts parts, and has to hold that batch and a late one.
  std::int64_t most_partitions() const { return window_ / 2; }
  /// `columns` is a list for SQL, and `rows` is TabSeparated.
  void send(std::string_view token, std::string_view columns, std::string_view rows) const;

 private:
  void check(const Table& table, std::vector<std::string>& fixes, int depth);

  const Client& client_;
  Table table_;
  /// The fewest parts that any of the tables remembers.
  std::int64_t window_;
};

struct SourceColumn {
  std::string name;
  Field::Source kind;
};

/// Finds out which rows of a query a table can take, before any of them is sent.
class Fitting {
 public:
  /// Throws Error if the table lacks one of the columns.
  Fitting(const Client& client, const Destination& destination,
          const std::vector<SourceColumn>& columns);

  /// For SQL.
  const std::string& columns() const { return column_list_; }
  /// Appends a row of COPY's text format, without its newline, as a line of TabSeparated. If it
  /// does not fit, appends nothing and returns why. Throws Error if it has other columns.
  std::optional<std::string> convert(std::string_view copied, std::string& out) const;
  /// Why ClickHouse would refuse these lines, for the things that only it can check.
  std::optional<std::string> objection(std::string_view lines);

 private:
  void create_probe();

  const Client& client_;
  const Table& table_;
  std::int64_t most_partitions_;
  std::vector<std::string> names_;
  std::vector<Field> fields_;
  std::string column_list_;
  bool needs_probe_ = false;
  std::string probe_;
};

}  // namespace interlock::clickhouse

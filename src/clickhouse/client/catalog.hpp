#pragma once

// What ClickHouse's system tables say about a table or a view.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/clickhouse_client.hpp>

#include "clickhouse/client/sql.hpp"

namespace interlock::clickhouse {

struct TableName {
  /// Reads `table` or `database.table`.
  static TableName parse(std::string_view text);
  /// The name that begins at this token, and how many tokens it takes.
  static std::pair<TableName, std::size_t> at(const std::vector<Token>& tokens, std::size_t index,
                                              const std::string& database);

  std::string sql() const;
  std::string text() const { return database.empty() ? name : database + '.' + name; }
  bool operator==(const TableName&) const = default;

  /// Empty for the client's own.
  std::string database;
  std::string name;
};

struct Column {
  bool is_insertable() const { return kind != "MATERIALIZED" && kind != "ALIAS"; }

  std::string name;
  std::string type;
  /// Empty, `DEFAULT`, `MATERIALIZED`, `ALIAS` or `EPHEMERAL`.
  std::string kind;
};

struct Table {
  /// Throws Error if there is none.
  static Table read(const Client& client, const TableName& name);

  std::vector<Column> columns(const Client& client) const;
  /// Whether its definition has this keyword, given in capitals.
  bool has_keyword(std::string_view keyword) const;
  /// From its own SETTINGS.
  std::optional<std::int64_t> setting(std::string_view key) const;
  /// For a materialized view, the table after TO.
  std::optional<TableName> to() const;
  /// That, or else the table that ClickHouse made for the view.
  TableName target() const;

  TableName name;
  std::string uuid;
  std::string engine;
  /// The CREATE statement, and a view's SELECT, as ClickHouse spells them.
  std::string definition;
  std::string select;
  std::string sorting_key;
  std::string partition_key;
  /// The materialized views that its inserts pass through.
  std::vector<TableName> views{};
};

/// The tables that match a condition on `system.tables`.
std::vector<Table> find_tables(const Client& client, std::string_view condition);

/// Empty if there is no such table.
std::string engine_of(const Client& client, const TableName& table);

const Column* find_column(const std::vector<Column>& columns, std::string_view name);

}  // namespace interlock::clickhouse

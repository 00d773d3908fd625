#pragma once

#include <string>
#include <string_view>

#include "clickhouse/client/catalog.hpp"

namespace interlock::clickhouse::rebuild {

/// A view's SELECT as ClickHouse spells it, with its keywords in capitals. This only rewrites it;
/// what it means is for QueryShape to say.
class ViewQuery {
 public:
  /// `database` is that of the names that have none.
  ViewQuery(std::string sql, std::string database, TableName source);

  const std::string& sql() const { return sql_; }
  /// How many times it reads that table.
  std::size_t reads(const TableName& table) const;
  /// The same query with this table, or this subquery in parentheses, in the place of the source.
  std::string over(std::string_view rows) const;

 private:
  std::vector<std::size_t> references(const std::vector<Token>& tokens, const TableName&) const;

  std::string sql_;
  std::string database_;
  TableName source_;
};

}  // namespace interlock::clickhouse::rebuild

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "clickhouse/client/catalog.hpp"

namespace interlock::clickhouse {

/// A view's SELECT as ClickHouse spells it, with its keywords in capitals.
class ViewQuery {
 public:
  /// `database` is that of the names that have none.
  ViewQuery(std::string sql, std::string database, TableName source);

  const std::string& sql() const { return sql_; }
  /// How many times it reads that table.
  std::size_t reads(const TableName& table) const;
  /// The first of these keywords that acts on the source's rows.
  std::optional<std::string> find(std::initializer_list<std::string_view> keywords) const;
  /// The names of the functions that act on them.
  std::vector<std::string> functions() const;
  /// The same query over a subquery in the place of the source.
  std::string over(std::string_view subquery) const;

 private:
  std::vector<std::size_t> references(const std::vector<Token>& tokens, const TableName&) const;
  std::vector<Token> tokens_around_source() const;

  std::string sql_;
  std::string database_;
  TableName source_;
};

}  // namespace interlock::clickhouse

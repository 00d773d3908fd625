#include "clickhouse/client/catalog.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

/// As a condition on `system.tables`.
std::string is_table(const TableName& table) {
  return fmt::format("database = {} AND name = {}",
                     table.database.empty() ? "currentDatabase()" : quote_string(table.database),
                     quote_string(table.name));
}

}  // namespace

TableName TableName::parse(std::string_view text) {
  const std::size_t dot = text.find('.');
  if (dot == std::string_view::npos) return {"", std::string{text}};
  return {std::string{text.substr(0, dot)}, std::string{text.substr(dot + 1)}};
}

std::pair<TableName, std::size_t> TableName::at(const std::vector<Token>& tokens, std::size_t index,
                                                const std::string& database) {
  if (index + 2 < tokens.size() && tokens[index + 1].is(".") && tokens[index + 2].is_name()) {
    return {{tokens[index].name(), tokens[index + 2].name()}, 3};
  }
  return {{database, tokens.at(index).name()}, 1};
}

std::string TableName::sql() const {
  return database.empty() ? quote_name(name) : quote_name(database) + '.' + quote_name(name);
}

Table Table::read(const Client& client, const TableName& name) {
  std::vector<Table> found = find_tables(client, is_table(name));
  if (found.empty()) throw Error{"ClickHouse has no table or view " + in_quotes(name.text())};
  return std::move(found.front());
}

std::vector<Column> Table::columns(const Client& client) const {
  std::vector<Column> found;
  for (const Row& row :
       client.select({"SELECT name, type, default_kind FROM system.columns WHERE database = "
                      "{database:String} AND table = {table:String} ORDER BY position",
                      {{"database", name.database}, {"table", name.name}}})) {
    found.push_back({row.text(0), row.text(1), row.text(2)});
  }
  return found;
}

bool Table::has_keyword(std::string_view keyword) const {
  return std::ranges::count(tokenize(definition), keyword, &Token::text) > 0;
}

std::optional<std::int64_t> Table::setting(std::string_view key) const {
  const std::vector<Token> tokens = tokenize(definition);
  for (std::size_t at = 0; at + 2 < tokens.size(); ++at) {
    if (tokens[at].text != key || !tokens[at + 1].is("=")) continue;
    return parse_number<std::int64_t>(tokens[at + 2].name());
  }
  return std::nullopt;
}

std::optional<TableName> Table::to() const {
  const std::vector<Token> tokens = tokenize(definition);
  for (std::size_t at = 0; at + 1 < tokens.size() && !tokens[at].is("("); ++at) {
    if (tokens[at].text == "TO" && tokens[at + 1].text != "INNER") {
      return TableName::at(tokens, at + 1, name.database).first;
    }
  }
  return std::nullopt;
}

TableName Table::target() const {
  return to().value_or(TableName{name.database, ".inner_id." + uuid});
}

std::vector<Table> find_tables(const Client& client, std::string_view condition) {
  std::vector<Table> tables;
  for (const Row& row : client.select({fmt::format(
           "SELECT database, name, uuid, engine, create_table_query, as_select, sorting_key, "
           "toString(arrayZip(dependencies_database, dependencies_table)), partition_key FROM "
           "system.tables WHERE {} "
           "ORDER BY database, name",
           condition)})) {
    Table table{{row.text(0), row.text(1)},
                row.text(2),
                row.text(3),
                row.text(4),
                row.text(5),
                row.text(6),
                row.text(8)};
    std::vector<Token> names = tokenize(row.text(7));
    std::erase_if(names, [](const Token& token) { return token.kind != Token::Kind::string; });
    for (std::size_t at = 0; at + 1 < names.size(); at += 2) {
      table.views.push_back({names[at].name(), names[at + 1].name()});
    }
    tables.push_back(std::move(table));
  }
  return tables;
}

std::string engine_of(const Client& client, const TableName& table) {
  const Result found =
      client.select({fmt::format("SELECT engine FROM system.tables WHERE {}", is_table(table))});
  return found.empty() ? "" : found[0].text(0);
}

const Column* find_column(const std::vector<Column>& columns, std::string_view name) {
  const auto found = std::ranges::find(columns, name, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

}  // namespace interlock::clickhouse

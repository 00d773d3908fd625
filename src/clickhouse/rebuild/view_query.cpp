#include "clickhouse/rebuild/view_query.hpp"

#include <fmt/format.h>

namespace interlock::clickhouse::rebuild {
namespace {

bool introduces_table(const std::vector<Token>& tokens, std::size_t at) {
  const std::string_view before = at > 0 ? tokens[at - 1].text : "";
  return (tokens[at].text == "FROM" && before != "DISTINCT") ||
         (tokens[at].text == "JOIN" && before != "ARRAY") || tokens[at].text == "IN";
}

}  // namespace

ViewQuery::ViewQuery(std::string sql, std::string database, TableName source)
    : sql_{std::move(sql)}, database_{std::move(database)}, source_{std::move(source)} {}

std::vector<std::size_t> ViewQuery::references(const std::vector<Token>& tokens,
                                               const TableName& table) const {
  std::vector<std::size_t> found;
  for (std::size_t at = 1; at < tokens.size(); ++at) {
    const bool in_parentheses = at > 1 && tokens[at - 1].is("(") && tokens[at - 2].text == "IN";
    if (!tokens[at].is_name() || !(introduces_table(tokens, at - 1) || in_parentheses)) continue;
    if (TableName::at(tokens, at, database_).first == table) found.push_back(at);
  }
  return found;
}

std::size_t ViewQuery::reads(const TableName& table) const {
  return references(tokenize(sql_), table).size();
}

std::string ViewQuery::over(std::string_view rows) const {
  const std::vector<Token> tokens = tokenize(sql_);
  const std::size_t source = references(tokens, source_).at(0);
  const std::string_view whole = sql_;
  const char* copied = whole.begin();
  std::string out;
  const auto replace = [&](std::size_t at, std::size_t count, std::string_view text) {
    out.append(copied, tokens[at].text.begin()).append(text);
    copied = tokens[at + count - 1].text.end();
  };
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (!tokens[at].is_name()) continue;
    const auto [name, length] = TableName::at(tokens, at, database_);
    if (at == source) {
      const bool has_alias = at + length < tokens.size() && tokens[at + length].text == "AS";
      replace(at, length,
              fmt::format("{}{}", rows, has_alias ? "" : " AS " + quote_name(source_.name)));
    } else if (length == 3 && name == source_) {
      replace(at, length, quote_name(source_.name));  // In `database.source.column`.
    }
    at += length - 1;
  }
  return out.append(copied, whole.end());
}

}  // namespace interlock::clickhouse::rebuild

#include "clickhouse/rebuild/view_query.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace interlock::clickhouse {
namespace {

bool introduces_table(const std::vector<Token>& tokens, std::size_t at) {
  const std::string_view before = at > 0 ? tokens[at - 1].text : "";
  return (tokens[at].text == "FROM" && before != "DISTINCT") ||
         (tokens[at].text == "JOIN" && before != "ARRAY") || tokens[at].text == "IN";
}

/// The index of the parenthesis that closes the one at `at`.
std::size_t closing(const std::vector<Token>& tokens, std::size_t at) {
  for (int depth = 0; at < tokens.size(); ++at) {
    depth += tokens[at].is("(") ? 1 : tokens[at].is(")") ? -1 : 0;
    if (depth == 0) break;
  }
  return at;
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

// Leaves out the subqueries that read only other tables. With WITH, any of them may read it.
std::vector<Token> ViewQuery::tokens_around_source() const {
  const std::vector<Token> tokens = tokenize(sql_);
  const std::size_t source = references(tokens, source_).at(0);
  std::vector<Token> kept;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[0].text != "WITH" && tokens[at].is("(") && tokens.at(at + 1).text == "SELECT") {
      const std::size_t end = closing(tokens, at);
      if (source < at || source > end) at = end;
    }
    kept.push_back(tokens.at(at));
  }
  return kept;
}

std::optional<std::string> ViewQuery::find(std::initializer_list<std::string_view> keywords) const {
  const std::vector<Token> tokens = tokens_around_source();
  const auto found = std::ranges::find_first_of(tokens, keywords, {}, &Token::text);
  return found == tokens.end() ? std::nullopt : std::optional{std::string{found->text}};
}

std::vector<std::string> ViewQuery::functions() const {
  const std::vector<Token> tokens = tokens_around_source();
  std::vector<std::string> names;
  for (std::size_t at = 0; at + 1 < tokens.size(); ++at) {
    if (tokens[at].is_name() && tokens[at + 1].is("(")) names.push_back(tokens[at].name());
  }
  return names;
}

std::string ViewQuery::over(std::string_view subquery) const {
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
              fmt::format("({}){}", subquery, has_alias ? "" : " AS " + quote_name(source_.name)));
    } else if (length == 3 && name == source_) {
      replace(at, length, quote_name(source_.name));  // In `database.source.column`.
    }
    at += length - 1;
  }
  return out.append(copied, whole.end());
}

}  // namespace interlock::clickhouse

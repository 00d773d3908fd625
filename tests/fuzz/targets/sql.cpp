// ClickHouse's SQL: splitting a migration, quoting, and rewriting a view's query.

#include "clickhouse/client/sql.hpp"

#include <algorithm>

#include <interlock/errors.hpp>

#include "clickhouse/rebuild/view_query.hpp"
#include "fuzz/target.hpp"
#include "job/json.hpp"

namespace interlock::fuzz {
namespace {

using namespace clickhouse;
using namespace clickhouse::rebuild;

void check_quoting(std::string_view text) {
  require(unescape(escape(text)) == text, "escaping can be undone");
  require(escape(text).find_first_of("\t\n") == std::string::npos, "a value stays in its column");
  for (const std::string& quoted : {quote_string(text), quote_name(text)}) {
    const std::vector<Token> tokens = tokenize(quoted);
    require(tokens.size() == 1 && tokens[0].name() == text, "quoted text is one token");
  }
}

void check_tokens(std::string_view sql, const std::vector<Token>& tokens) {
  const char* position = sql.begin();
  std::ptrdiff_t line = 1;
  const auto skip_gap = [&](const char* end) {
    require(position <= end && tokenize({position, end}).empty(), "no token is left out");
    line += std::count(position, end, '\n');
  };
  const bool is_text = job::is_utf8(sql);
  for (const Token& token : tokens) {
    skip_gap(token.text.begin());
    require(token.line == line, "a token knows its line");
    require(!is_text || token.kind == Token::Kind::symbol || job::is_utf8(token.name()),
            "a name is not cut inside a character");
    line += std::ranges::count(token.text, '\n');
    position = token.text.end();
  }
  skip_gap(sql.end());
}

void check_statements(std::string_view sql, std::vector<Token> tokens) {
  const std::vector<Statement> statements = split_statements(sql);
  std::vector<Token> in_statements;
  std::string rejoined;
  for (const Statement& statement : statements) {
    for (const Token& token : tokenize(statement.sql)) in_statements.push_back(token);
    rejoined += statement.sql + "; -- the next one\n";
  }
  std::erase_if(tokens, [](const Token& token) { return token.is(";"); });
  require(std::ranges::equal(tokens, in_statements, {}, &Token::text, &Token::text),
          "the statements hold every token but the semicolons");
  require(std::ranges::equal(statements, split_statements(rejoined), {}, &Statement::checksum,
                             &Statement::checksum),
          "statements keep their checksums when they are joined again");
}

void check_view(std::string_view sql) {
  const TableName source{"db", "events"};
  const ViewQuery query{std::string{sql}, "db", source};
  if (query.reads(source) != 1) return;
  const TableName piece{"other", "piece_of_the_source"};
  const ViewQuery rewritten{query.over("(SELECT * FROM " + piece.sql() + ')'), "db", source};
  require(rewritten.reads(piece) == query.reads(piece) + 1, "the subquery is read instead");
}

void check(std::string_view input) {
  check_quoting(input);
  const auto tokens = unless_refused<Error>([&] { return tokenize(input); });
  if (!tokens) return;
  check_tokens(input, *tokens);
  check_statements(input, *tokens);

  // A view's query comes from ClickHouse, which has parsed it.
  int depth = 0;
  for (const Token& token : *tokens) {
    if (token.is("(")) ++depth;
    if (token.is(")") && --depth < 0) return;
  }
  if (depth == 0) check_view(input);
}

const Target target{"sql", check};

}  // namespace
}  // namespace interlock::fuzz

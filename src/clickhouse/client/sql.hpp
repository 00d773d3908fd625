#pragma once

// ClickHouse's lexical rules, for reading SQL and for writing it.

#include <string>
#include <string_view>
#include <vector>

namespace interlock::clickhouse {

/// A slice of the text that was read. Spaces and comments make no tokens.
struct Token {
  enum class Kind { word, quoted_name, string, symbol };

  /// Whether it is this keyword, given in lower case, or this symbol.
  bool is(std::string_view word) const;
  bool is_name() const { return kind == Kind::word || kind == Kind::quoted_name; }
  /// Without quotes and escapes.
  std::string name() const;

  Kind kind;
  std::string_view text;
  int line;
};

/// Throws Error, with the line, for a string, name or comment that does not end.
std::vector<Token> tokenize(std::string_view sql);

struct Statement {
  /// From its first token to its last, without the semicolon.
  std::string sql;
  int line = 0;
  /// Its first word, in lower case.
  std::string verb;
  /// Of its tokens, so spacing and comments do not count.
  std::string checksum;
};

std::vector<Statement> split_statements(std::string_view sql);

/// With the backslashes of TabSeparated, which strings and parameters share.
std::string escape(std::string_view text);
std::string unescape(std::string_view text);
std::string quote_string(std::string_view text);
std::string quote_name(std::string_view name);
/// Each quoted, with commas between them.
std::string quote_names(const std::vector<std::string>& names);

}  // namespace interlock::clickhouse

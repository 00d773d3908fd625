#include "clickhouse/client/sql.hpp"

#include <algorithm>
#include <cctype>
#include <span>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "support/digest.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

constexpr auto npos = std::string_view::npos;

bool is_word_character(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$';
}

// Each of these returns the length of what begins `rest`, or npos if it does not end.

std::size_t quoted_length(std::string_view rest) {
  for (std::size_t at = 1; at < rest.size(); ++at) {
    if (rest[at] == '\\') {
      ++at;
    } else if (rest[at] == rest[0]) {
      if (at + 1 == rest.size() || rest[at + 1] != rest[0]) return at + 1;
      ++at;
    }
  }
  return npos;
}

std::size_t block_comment_length(std::string_view rest) {
  int depth = 0;
  for (std::size_t at = 0; at < rest.size(); ++at) {
    const std::string_view pair = rest.substr(at, 2);
    if (pair != "/*" && pair != "*/") continue;
    depth += pair == "/*" ? 1 : -1;
    ++at;
    if (depth == 0) return at + 1;
  }
  return npos;
}

std::size_t length_through(std::string_view rest, std::string_view closing, std::size_t from) {
  const std::size_t at = rest.find(closing, from);
  return at == npos ? npos : at + closing.size();
}

/// 0 if `rest` does not begin with a space or a comment.
std::size_t gap_length(std::string_view rest) {
  if (std::isspace(static_cast<unsigned char>(rest[0])) != 0) return 1;
  // No-break and zero-width spaces, and a byte order mark.
  for (const std::string_view space : {"\u00A0", "\u200B", "\uFEFF"}) {
    if (rest.starts_with(space)) return space.size();
  }
  for (const std::string_view opening : {"--", "//", "# ", "#!"}) {
    if (rest.starts_with(opening)) return std::min(rest.find('\n'), rest.size());
  }
  return rest.starts_with("/*") ? block_comment_length(rest) : 0;
}

std::pair<Token::Kind, std::size_t> next_token(std::string_view rest) {
  using enum Token::Kind;
  if (rest[0] == '\'') return {string, quoted_length(rest)};
  if (rest[0] == '"' || rest[0] == '`') return {quoted_name, quoted_length(rest)};
  if (rest.starts_with("‘")) return {string, length_through(rest, "’", 1)};
  if (rest.starts_with("“")) return {quoted_name, length_through(rest, "”", 1)};
  const auto run =
      static_cast<std::size_t>(std::ranges::find_if_not(rest, is_word_character) - rest.begin());
  if (const std::size_t end = rest.substr(0, run).find('$', 1); rest[0] == '$' && end != npos) {
    const std::size_t heredoc = length_through(rest, rest.substr(0, end + 1), end + 1);
    if (heredoc != npos) return {string, heredoc};
  }
  return run > 0 ? std::pair{word, run} : std::pair{symbol, std::size_t{1}};
}

Statement statement_of(std::span<const Token> tokens) {
  std::string spelled;
  for (const Token& token : tokens) spelled.append(token.text) += ' ';
  return {{tokens.front().text.begin(), tokens.back().text.end()},
          tokens.front().line,
          lowercase(tokens.front().text),
          sha256_hex(spelled).substr(0, 16)};
}

constexpr std::string_view escaped_characters{"\b\f\n\r\t\v\0", 7};
constexpr std::string_view escape_letters = "bfnrtv0";

std::string enclose(std::string_view text, char quote) {
  std::string quoted{quote};
  for (const char letter : escape(text)) {
    if (letter == quote) quoted += '\\';
    quoted += letter;
  }
  return quoted + quote;
}

}  // namespace

bool Token::is(std::string_view word) const {
  return text.size() == word.size() && lowercase(text) == word;
}

std::string Token::name() const {
  if (kind == Kind::word || kind == Kind::symbol) return std::string{text};
  const auto inside = [&](std::size_t quote_size) {
    return text.substr(quote_size, text.size() - 2 * quote_size);
  };
  // Heredocs and typographic quotes know no escapes.
  if (text[0] == '$') return std::string{inside(text.find('$', 1) + 1)};
  if (text.starts_with("‘") || text.starts_with("“")) return std::string{inside(sizeof "“" - 1)};

  // Inside its own kind, a quote that has no backslash is doubled.
  std::string escaped{inside(1)};
  for (std::size_t at = 0; at < escaped.size(); ++at) {
    if (escaped[at] == '\\' || escaped[at] == text[0]) escaped[at++] = '\\';
  }
  return unescape(escaped);
}

std::vector<Token> tokenize(std::string_view sql) {
  std::vector<Token> tokens;
  for (int line = 1; !sql.empty();) {
    std::size_t length = gap_length(sql);
    if (length == 0) {
      const auto [kind, token_length] = next_token(sql);
      length = token_length;
      tokens.push_back({kind, sql.substr(0, length), line});
    }
    if (length == npos) {
      throw Error{fmt::format("the {} that opens on line {} is never closed",
                              sql[0] == '/' ? "comment" : "quote", line)};
    }
    line += static_cast<int>(std::ranges::count(sql.substr(0, length), '\n'));
    sql.remove_prefix(length);
  }
  return tokens;
}

std::vector<Statement> split_statements(std::string_view sql) {
  const std::vector<Token> tokens = tokenize(sql);
  std::vector<Statement> statements;
  for (auto first = tokens.begin(); first != tokens.end();) {
    const auto end = std::find_if(first, tokens.end(), [](auto& token) { return token.is(";"); });
    if (end != first) statements.push_back(statement_of({first, end}));
    first = end == tokens.end() ? end : end + 1;
  }
  return statements;
}

std::string escape(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    const std::size_t special = escaped_characters.find(letter);
    if (special != npos || letter == '\\') out += '\\';
    out += special != npos ? escape_letters[special] : letter;
  }
  return out;
}

std::string unescape(std::string_view text) {
  std::string out;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_escape = text[at] == '\\' && at + 1 < text.size();
    const std::size_t special = is_escape ? escape_letters.find(text[++at]) : npos;
    out += special != npos ? escaped_characters[special] : text[at];
  }
  return out;
}

std::string quote_string(std::string_view text) {
  return enclose(text, '\'');
}

std::string quote_name(std::string_view name) {
  return enclose(name, '`');
}

std::string quote_names(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + quote_name(name);
  return list;
}

}  // namespace interlock::clickhouse

#include "clickhouse/rebuild/sql_text.hpp"

#include <algorithm>

namespace interlock::clickhouse::rebuild {

std::string text_of(Tokens tokens) {
  if (tokens.empty()) return "";
  return {tokens.front().text.begin(), tokens.back().text.end()};
}

std::size_t find_outermost(Tokens tokens, std::string_view text) {
  int depth = 0;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (depth == 0 && tokens[at].text == text) return at;
    if (tokens[at].is("(") || tokens[at].is("[")) ++depth;
    if (tokens[at].is(")") || tokens[at].is("]")) --depth;
  }
  return tokens.size();
}

std::vector<std::string> split_list(Tokens tokens) {
  std::vector<std::string> parts;
  while (!tokens.empty()) {
    const std::size_t comma = find_outermost(tokens, ",");
    parts.push_back(text_of(tokens.first(comma)));
    tokens = tokens.subspan(std::min(comma + 1, tokens.size()));
  }
  return parts;
}

Call Call::at(Tokens tokens) {
  Call call;
  if (!tokens.empty() && tokens[0].is_name()) call = {.name = tokens[0].name(), .length = 1};
  if (call.length == tokens.size() || !tokens[call.length].is("(")) return call;
  const Tokens rest = tokens.subspan(call.length + 1);
  const std::size_t end = find_outermost(rest, ")");
  call.arguments = split_list(rest.first(end));
  call.length = std::min(call.length + end + 2, tokens.size());
  return call;
}

}  // namespace interlock::clickhouse::rebuild

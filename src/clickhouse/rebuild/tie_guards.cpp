#include "clickhouse/rebuild/tie_guards.hpp"

#include <fmt/format.h>

#include "clickhouse/rebuild/aggregates.hpp"
#include "clickhouse/rebuild/sql_text.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

/// The condition under which rows tie in this call. Empty if it chooses no row.
std::string tie_in(const Call& call, bool skips_nulls) {
  const auto aggregate = Aggregate::named(call.name);
  if (!aggregate || aggregate->kind != Aggregate::Kind::choice) return "";
  const bool has_order = aggregate->base.starts_with("arg");
  const bool has_condition = aggregate->has("If");
  if (call.arguments.size() != 1U + (has_order ? 1 : 0) + (has_condition ? 1 : 0)) return "";
  const std::string hash = fmt::format("cityHash64(tuple({}))", call.arguments[0]);
  std::string counts =
      has_condition ? fmt::format("ifNull(({}) != 0, 0)", call.arguments.back()) : "1";
  if (!has_order && skips_nulls) counts += fmt::format(" AND isNotNull({})", call.arguments[0]);
  if (!has_order) return fmt::format("minIf({0}, {1}) != maxIf({0}, {1})", hash, counts);
  const auto winner = [&](const std::string& tie_break) {
    return fmt::format(
        "{0}If({1}, (assumeNotNull({2}), {3}), {4} AND isNotNull({2}) AND isNotNull({5}))",
        aggregate->base, hash, call.arguments[1], tie_break, counts, call.arguments[0]);
  };
  return winner(hash) + " != " + winner("bitNot(" + hash + ")");
}

}  // namespace

GuardedQuery guard_choices(std::string_view sql, bool skips_nulls) {
  const std::vector<Token> tokens = tokenize(sql);
  const char* copied = sql.begin();
  GuardedQuery guarded;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at].kind != Token::Kind::word || !Aggregate::named(tokens[at].text)) continue;
    const Tokens rest = Tokens{tokens}.subspan(at);
    const Call call = Call::at(rest);
    const std::string tie = tie_in(call, skips_nulls);
    if (tie.empty()) continue;
    const std::string text = text_of(rest.first(call.length));
    guarded.sql.append(copied, tokens[at].text.begin());
    guarded.sql += fmt::format("arrayElement([{}], 1 + throwIf({}, {}))", text, tie,
                               quote_string(fmt::format("{}{}\n", tie_marker, text)));
    ++guarded.guards;
    at += call.length - 1;
    copied = tokens[at].text.end();
  }
  guarded.sql.append(copied, sql.end());
  return guarded;
}

}  // namespace interlock::clickhouse::rebuild

#include "clickhouse/migrate/statement_shape.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

using Tokens = std::span<const Token>;
using Words = std::initializer_list<std::string_view>;

bool is_at(Tokens tokens, std::size_t at, Words any) {
  return at < tokens.size() &&
         std::ranges::any_of(any, [&](std::string_view word) { return tokens[at].is(word); });
}

/// Whether one of `first` is anywhere, followed by one of `second` if that is given.
bool has(Tokens tokens, Words first, Words second = {}) {
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (is_at(tokens, at, first) && (second.size() == 0 || is_at(tokens, at + 1, second)))
      return true;
  }
  return false;
}

/// The clause comes before any query, where `ON cluster` would begin the condition of a join.
bool is_on_cluster(Tokens tokens) {
  for (std::size_t at = 0; at + 2 < tokens.size() && !is_at(tokens, at, {"select", "join"}); ++at) {
    const bool names_cluster = tokens[at + 2].kind != Token::Kind::symbol;
    if (tokens[at].is("on") && tokens[at + 1].is("cluster") && names_cluster) return true;
  }
  return false;
}

/// Where the name of the table that it changes begins.
std::optional<std::size_t> table_position(Tokens tokens) {
  std::size_t at = 2;
  if (tokens[0].is("update")) {
    at = 1;
  } else if (tokens[0].is("insert")) {
    if (is_at(tokens, at, {"table"})) ++at;
    if (is_at(tokens, at, {"function"})) return std::nullopt;
  } else if (!tokens[0].is("delete") && !(tokens[0].is("alter") && is_at(tokens, 1, {"table"}))) {
    return std::nullopt;
  }
  return at < tokens.size() && tokens[at].is_name() ? std::optional{at} : std::nullopt;
}

/// ClickHouse applies the changes to a table's definition in one ALTER together. Mutations and
/// changes to partitions go one after the other.
bool alters_in_steps(Tokens commands) {
  int count = 0;
  bool touches_rows = false;
  int depth = 0;
  for (std::size_t at = 0; at < commands.size(); ++at) {
    if (at == 0 || (depth == 0 && commands[at - 1].is(","))) {
      const std::size_t word = commands[at].is("(") ? at + 1 : at;
      // A comma also stands between two assignments.
      if (!is_at(commands, word + 1, {"="})) ++count;
      touches_rows =
          touches_rows || is_at(commands, word + 1, {"partition", "part", "detached"}) ||
          is_at(commands, word,
                {"delete", "update", "materialize", "apply", "rewrite", "freeze", "unfreeze"});
    }
    if (is_at(commands, at, {"(", "["})) ++depth;
    if (is_at(commands, at, {")", "]"})) --depth;
  }
  return count > 1 && touches_rows;
}

bool has_several_effects(Tokens tokens) {
  if (is_at(tokens, 0, {"rename", "drop", "exchange", "truncate"})) {
    return has(tokens, {","}) || (is_at(tokens, 0, {"drop", "truncate"}) &&
                                  is_at(tokens, 1, {"database", "all", "tables"}));
  }
  if (!is_at(tokens, 0, {"create", "replace"})) return false;
  if (has(tokens, {"materialized"}, {"view"})) return has(tokens, {"populate"});
  return has(tokens, {"create", "replace", "temporary"}, {"table"}) &&
         has(tokens, {"as"}, {"select", "with", "("});
}

}  // namespace

StatementShape StatementShape::of(std::string_view sql, const std::string& database) {
  const std::vector<Token> tokens = tokenize(sql);
  if (tokens.empty()) throw Error{"the statement is empty once its variables are filled in"};
  StatementShape shape{.verb = lowercase(tokens[0].text)};
  shape.stays_in_session =
      is_at(tokens, 0, {"select", "with", "(", "set", "explain", "show", "describe", "exists"}) ||
      is_at(tokens, 1, {"temporary"});
  // WITH may also begin an insert.
  if (shape.verb == "with" && has(tokens, {"insert"}, {"into"})) {
    shape.verb = "insert";
    shape.stays_in_session = false;
  }
  shape.is_on_cluster = shape.verb != "insert" && clickhouse::is_on_cluster(tokens);
  shape.has_several_effects = clickhouse::has_several_effects(tokens);
  if (const std::optional<std::size_t> at = table_position(tokens)) {
    const auto [table, length] = TableName::at(tokens, *at, database);
    shape.table = table;
    const std::size_t end = std::min(*at + length + (shape.is_on_cluster ? 3 : 0), tokens.size());
    if (shape.verb == "alter")
      shape.has_several_effects = alters_in_steps(Tokens{tokens}.subspan(end));
  }
  if (has(tokens, {"from", "clone"})) {
    for (const Token& token : tokens) {
      if (token.is_name()) shape.names_read.insert(token.name());
    }
  }
  return shape;
}

bool StatementShape::had_no_effect(const Error& cause) const {
  // Timeouts, broken links, cancellations, unfinished mutations and Keeper's errors.
  constexpr std::array in_doubt{159, 209, 210, 319, 341, 394, 999};
  // Syntax, unknown names and settings, a wrong number of columns, types, and privileges.
  constexpr std::array before_any_row{16, 20, 42, 43, 46, 47, 60, 62, 81, 115, 164, 497};
  // Syntax, a Replicated database, no Keeper, a ban on ON CLUSTER, privileges, an unknown cluster.
  constexpr std::array before_any_host{62, 80, 139, 392, 497, 701};
  constexpr int syntax_error = 62;

  if (dynamic_cast<const Unavailable*>(&cause) != nullptr) return true;
  const auto* refusal = dynamic_cast<const Refused*>(&cause);
  if (refusal == nullptr) return false;
  const auto is_among = [&](const auto& codes) {
    return std::ranges::count(codes, refusal->code()) > 0;
  };
  if (is_among(in_doubt)) return false;
  if (is_on_cluster) {
    // This is how ClickHouse passes on the error of one host among several.
    const bool is_from_host =
        std::string_view{cause.what()}.find("There was an error on") != std::string_view::npos;
    return is_among(before_any_host) && !is_from_host;
  }
  if (has_several_effects) return refusal->code() == syntax_error;
  // An insert keeps the blocks that it wrote before it failed.
  return verb != "insert" || is_among(before_any_row);
}

}  // namespace interlock::clickhouse

#include "clickhouse/sync/repeats.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

/// It grows by at least one for each part that is inserted. A replicated table numbers the parts of
/// each partition by themselves.
std::int64_t parts_inserted(const Client& client, const Table& table) {
  Query query{
      fmt::format("SELECT {}(last + 1) FROM (SELECT max(max_block_number) AS last FROM "
                  "system.parts WHERE database = {{database:String}} AND table = {{table:String}} "
                  "GROUP BY partition_id)",
                  is_replicated_engine(table.engine) ? "sum" : "max"),
      {{"database", table.name.database}, {"table", table.name.name}},
      {{"use_query_cache", "0"}}};
  return client.select(std::move(query))[0].integer(0);
}

/// The query cache refuses what ClickHouse knows to vary. It does so before it resolves any name,
/// and the result here is constant.
bool is_deterministic(const Client& client, std::string_view select) {
  constexpr int has_nondeterministic_function = 704;
  try {
    client.select({fmt::format("WITH interlock_unused AS ({}) SELECT 1", select),
                   {},
                   {{"use_query_cache", "1"},
                    {"enable_reads_from_query_cache", "0"},
                    {"enable_writes_to_query_cache", "1"},
                    {"query_cache_nondeterministic_function_handling", "throw"}}});
    return true;
  } catch (const Refused& refusal) {
    if (refusal.code() != has_nondeterministic_function) throw;
    return false;
  }
}

std::optional<std::string> first_mentioned(std::string_view sql, const Names& names) {
  for (const Token& token : tokenize(sql)) {
    if (token.is_name() && names.contains(token.name())) return token.name();
  }
  return std::nullopt;
}

/// The columns whose defaults can differ between two inserts of the same rows, added to `varying`.
Names with_varying_defaults(const Client& client, const Table& table,
                            const std::vector<std::string>& given, Names varying) {
  const Result defaults = client.select(
      {"SELECT name, default_expression FROM system.columns WHERE database = {database:String} AND "
       "table = {table:String} AND default_expression != '' AND name NOT IN {given:Array(String)}",
       {{"database", table.name.database}, {"table", table.name.name}, {"given", given}}});
  for (const Row& row : defaults) {
    if (!is_deterministic(client, "SELECT " + row.text(1))) varying.insert(row.text(0));
  }
  for (std::size_t known = 0; std::exchange(known, varying.size()) < varying.size();) {
    for (const Row& row : defaults) {
      if (first_mentioned(row.text(1), varying)) varying.insert(row.text(0));
    }
  }
  return varying;
}

/// Whether a view's rows follow from the columns of its source that do not vary.
bool is_repeatable(const Client& client, const Table& view, const Names& varying) {
  const std::vector<Token> tokens = tokenize(view.select);
  const auto count = [&](std::string_view word) {
    return std::ranges::count_if(tokens, [&](const Token& token) { return token.is(word); });
  };
  const bool reads_varying = first_mentioned(view.select, varying) ||
                             (!varying.empty() && count("*") + count("columns") > 0);
  return count("select") == 1 && count("join") == 0 && !reads_varying &&
         is_deterministic(client, view.select);
}

Names varying_columns(const Destination& destination, const Receiver& receiver,
                      const std::vector<std::string>& sent) {
  const Client& client = destination.client();
  if (!receiver.view) return with_varying_defaults(client, receiver.table, sent, {});
  std::vector<std::string> given;
  for (const Column& column : receiver.view->columns(client)) given.push_back(column.name);
  const Names upstream =
      varying_columns(destination, destination.receivers()[receiver.source], sent);
  return with_varying_defaults(client, receiver.table, given,
                               is_repeatable(client, *receiver.view, upstream)
                                   ? Names{}
                                   : Names{given.begin(), given.end()});
}

std::optional<std::string> varying_partition_column(const Destination& destination,
                                                    const Receiver& receiver,
                                                    const std::vector<std::string>& sent) {
  if (receiver.table.partition_key.empty()) return std::nullopt;
  return first_mentioned(receiver.table.partition_key,
                         varying_columns(destination, receiver, sent));
}

std::optional<std::string> risk_for(const Destination& destination, const Receiver& receiver,
                                    const EarlierAttempt& attempt, const nlohmann::json& mark) {
  std::int64_t seconds = receiver.window_seconds.value_or(0);
  if (!mark.is_null()) {
    if (mark.at("identity") != receiver.identity) return "has been replaced since";
    const std::int64_t parts =
        parts_inserted(destination.client(), receiver.table) - mark.at("parts").get<std::int64_t>();
    // A larger window does not bring back what a smaller one has forgotten.
    const std::int64_t window = std::min(receiver.window, mark.at("window").get<std::int64_t>());
    seconds = std::min(seconds, mark.at("seconds").get<std::int64_t>());
    // The margin is for what others insert while the batch is on its way.
    if (parts > window * 3 / 4) {
      return fmt::format("has taken {} parts since, and its deduplication window holds {}", parts,
                         window);
    }
  }
  if (receiver.window_seconds && attempt.age > std::chrono::seconds{seconds} * 3 / 4) {
    return fmt::format("remembers it for only {} seconds (replicated_deduplication_window_seconds)",
                       seconds);
  }
  if (const auto column = varying_partition_column(destination, receiver, attempt.columns)) {
    return fmt::format("is partitioned by {}, which may get another value now", in_quotes(*column));
  }
  return std::nullopt;
}

}  // namespace

std::string read_marks(const Destination& destination) {
  auto marks = nlohmann::json::object();
  for (const Receiver& receiver : destination.receivers()) {
    if (!receiver.stores_rows()) continue;
    marks[receiver.table.name.sql()] = {
        {"identity", receiver.identity},
        {"parts", parts_inserted(destination.client(), receiver.table)},
        {"window", receiver.window},
        {"seconds", receiver.window_seconds.value_or(0)}};
  }
  return marks.dump();
}

std::optional<std::string> risk_of_repeating(const Destination& destination,
                                             const EarlierAttempt& attempt) {
  auto marks = nlohmann::json::parse(attempt.marks);
  for (const Receiver& receiver : destination.receivers()) {
    if (!receiver.stores_rows()) continue;
    const TableName& name = receiver.table.name;
    if (const auto risk = risk_for(destination, receiver, attempt, marks[name.sql()])) {
      return name.text() + ' ' + *risk;
    }
  }
  return std::nullopt;
}

void require_stable_partitions(const Destination& destination,
                               const std::vector<std::string>& columns) {
  const auto column =
      varying_partition_column(destination, destination.receivers().front(), columns);
  if (!column) return;
  throw Error{fmt::format(
      "{} cannot be synced exactly once: it is partitioned by {}, whose default changes, so a "
      "batch that is sent again could land in another partition and count twice. Have the query "
      "return that column, or the one that it is computed from",
      destination.table().name.text(), in_quotes(*column))};
}

}  // namespace interlock::clickhouse

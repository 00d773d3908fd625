#include "clickhouse/rebuild/view.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "job/json.hpp"
#include "support/digest.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

template <class... Values>
[[noreturn]] void refuse(const Table& view, fmt::format_string<Values...> why, Values&&... values) {
  throw Error{fmt::format("{} cannot be rebuilt exactly: {}", view.name.name,
                          fmt::format(why, std::forward<Values>(values)...))};
}

std::string is_named(const TableName& table, std::string_view column = "name") {
  return fmt::format("(database = {} AND {} = {})", quote_string(table.database), column,
                     quote_string(table.name));
}

/// The tables and views whose definitions name this table after TO or in their engines.
std::vector<Table> feeders_of(const Client& client, const TableName& table) {
  std::vector<Table> found = find_tables(
      client, fmt::format("engine IN ('MaterializedView', 'Buffer', 'Distributed', 'Alias') AND "
                          "position(create_table_query, {}) > 0",
                          quote_string(table.name)));
  std::erase_if(found, [&](const Table& each) {
    return each.engine == "MaterializedView" && each.to() != table;
  });
  return found;
}

Table source_of(const Client& client, const Table& view) {
  std::vector<Table> sources = find_tables(
      client, fmt::format("has(arrayZip(dependencies_database, dependencies_table), ({}, {}))",
                          quote_string(view.name.database), quote_string(view.name.name)));
  if (sources.size() != 1) refuse(view, "it has {} source tables, and not one", sources.size());
  return std::move(sources.front());
}

void check_tables(const Client& client, const View& found, const Options& options) {
  const auto& [view, source, target] = std::tie(found.view, found.source, found.target);
  if (!source.engine.ends_with("MergeTree") || source.engine.starts_with("Replicated") ||
      source.engine.starts_with("Shared")) {
    refuse(view, "its source {} has the engine {}, and not a MergeTree one on a single server",
           source.name.text(), source.engine);
  }
  const Names exact{"MergeTree", "SummingMergeTree", "AggregatingMergeTree", "ReplacingMergeTree"};
  if (!exact.contains(target.engine)) {
    refuse(view, "its target {} has the engine {}, and not one of {}", target.name.text(),
           target.engine, fmt::join(exact, ", "));
  }
  if (target.uuid.starts_with("00000000-0000")) {
    refuse(view, "the database {} is not Atomic, so tables cannot be exchanged",
           target.name.database);
  }
  for (const Table& feeder : feeders_of(client, target.name)) {
    if (feeder.name == view.name || feeder.engine != "MaterializedView") continue;
    refuse(view, "the view {} writes to its target too, and those rows would be lost",
           feeder.name.text());
  }
  for (const auto& [name, sync] : options.syncs) {
    TableName table = TableName::parse(sync.table);
    if (table.database.empty()) table.database = view.name.database;
    if (table == target.name) refuse(view, "the sync {} writes to its target too", name);
  }
}

/// `sumArrayIf` gives `sumArray`, and a name without one of these combinators gives itself.
std::string without_combinator(const std::string& name,
                               std::initializer_list<std::string_view> combinators) {
  for (const std::string_view each : combinators) {
    if (name.ends_with(each)) return name.substr(0, name.size() - each.size());
  }
  return name;
}

std::vector<std::string> aggregates_in(const Client& client, const ViewQuery& query) {
  Names known;
  for (const Row& row : client.select({"SELECT name FROM system.functions WHERE is_aggregate"})) {
    known.insert(row.text(0));
  }
  std::vector<std::string> names = query.functions();
  std::erase_if(names, [&](std::string name) {
    for (std::string longer; name != longer;) {
      if (known.contains(name)) return false;
      longer = name;
      name = without_combinator(longer, {"If", "Array", "Map", "ForEach", "Distinct", "OrNull",
                                         "OrDefault", "SimpleState", "State", "Merge"});
    }
    return true;
  });
  return names;
}

/// Whether the target's merges make one result out of this aggregate's results for several batches.
bool is_merged_by(const Table& target, const std::string& aggregate) {
  const std::string base = without_combinator(aggregate, {"If"});
  if (target.engine == "ReplacingMergeTree") {
    return Names{"any", "anyLast", "argMax", "argMin", "max", "min"}.contains(base);
  }
  if (target.engine == "SummingMergeTree") {
    return Names{"count", "sum", "sumArray", "sumKahan", "sumMap", "sumWithOverflow"}.contains(
               base) ||
           base.ends_with("State") ||
           target.definition.find(fmt::format("SimpleAggregateFunction({},", base)) !=
               std::string::npos;
  }
  return target.engine == "AggregatingMergeTree";
}

void check_query(const Client& client, const View& found) {
  const auto& [view, query] = std::tie(found.view, found.query);
  if (const std::size_t times = query.reads(found.source.name); times != 1) {
    refuse(view, "its query reads the source {} {} times, and not once", found.source.name.text(),
           times);
  }
  if (query.reads(found.target.name) > 0) refuse(view, "its query reads its own target");
  std::optional<std::string> clause = query.find({"LIMIT", "HAVING", "OVER", "UNION", "INTERSECT",
                                                  "RIGHT", "FULL", "FINAL", "SAMPLE", "FILL"});
  if (!clause && found.target.engine == "MergeTree") clause = query.find({"GROUP", "DISTINCT"});
  for (const std::string& aggregate : aggregates_in(client, query)) {
    if (!clause && !is_merged_by(found.target, aggregate)) clause = aggregate + "()";
  }
  if (!clause) return;
  refuse(view, "with {} in its query, what a {} target holds depends on how rows were batched",
         *clause == "GROUP" ? "GROUP BY" : *clause, found.target.engine);
}

std::string select_over(const View& view, const std::string& table, std::string_view condition) {
  return view.query.over(fmt::format("SELECT {} FROM {} WHERE {}", quote_names(view.source_columns),
                                     table, condition));
}

void match_columns(const Client& client, View& found, bool is_new_query) {
  // `*` stands for the ordinary columns, so the others are offered only if they are named.
  const std::vector<Token> tokens = tokenize(found.query.sql());
  for (const Column& column : found.source.columns(client)) {
    const bool is_named = std::ranges::any_of(
        tokens, [&](const Token& token) { return token.is_name() && token.name() == column.name; });
    if (column.kind != "EPHEMERAL" && (column.is_insertable() || is_named)) {
      found.source_columns.push_back(column.name);
    }
  }
  Result returned;
  try {
    returned = client.select(
        {fmt::format("DESCRIBE ({})", select_over(found, found.source.name.sql(), "1"))});
  } catch (const Refused& cause) {
    refuse(found.view, "its query does not run on stored rows: {}", cause.what());
  }
  const std::vector<Column> columns = found.target.columns(client);
  for (const Row& row : returned) {
    const Column* column = find_column(columns, row.text(0));
    if (column != nullptr && column->is_insertable()) {
      found.filled.push_back(*column);
    } else if (is_new_query) {
      refuse(found.view,
             "the query returns {}, which {} does not take; add it in a migration first",
             in_quotes(row.text(0)), found.target.name.text());
    }
  }
}

std::string normalized(const Client& client, const std::string& query) {
  const std::vector<Statement> statements = split_statements(query);
  if (statements.size() != 1 || (statements[0].verb != "select" && statements[0].verb != "with")) {
    throw Error{"a view's new query must be one SELECT"};
  }
  return client
      .select({fmt::format("SELECT formatQuerySingleLine({})", quote_string(statements[0].sql))})[0]
      .text(0);
}

}  // namespace

View View::inspect(const Client& client, const std::string& name, const Options& options,
                   const std::optional<std::string>& query) {
  Table view = Table::read(client, {"", name});
  if (view.engine != "MaterializedView") refuse(view, "it is not a materialized view");
  if (view.has_keyword("REFRESH")) refuse(view, "it is refreshable; use SYSTEM REFRESH VIEW");
  if (!view.to()) refuse(view, "it has no TO table");
  Table source = source_of(client, view);
  Table target = Table::read(client, *view.to());
  ViewQuery select{query ? normalized(client, *query) : view.select, view.name.database,
                   source.name};
  View found{std::move(view), std::move(source), std::move(target), std::move(select)};
  found.fingerprint = found.read_fingerprint(client);
  check_tables(client, found, options);
  check_query(client, found);
  match_columns(client, found, query.has_value());
  return found;
}

std::string View::read_fingerprint(const Client& client) const {
  // The target's uuid is left out, because a swap that has to be redone changes it.
  const Result state = client.select({fmt::format(
      "SELECT (SELECT toString(arraySort(groupArray((create_table_query, if({0}, toString(uuid), "
      "''))))) FROM system.tables WHERE database IN ({4}, {5}, {6}) AND ({0} OR {1} OR {2})), "
      "toString(max(arrayMax(block_numbers.number))), countIf(NOT is_done) FROM system.mutations "
      "WHERE {3}",
      is_named(source.name), is_named(target.name), is_named(view.name),
      is_named(source.name, "table"), quote_string(source.name.database),
      quote_string(target.name.database), quote_string(view.name.database))});
  if (state[0].integer(2) > 0) refuse(view, "a mutation of its source has not finished");
  return sha256_hex(state[0].text(0) + state[0].text(1) + query.sql());
}

Query View::fill(const std::string& into, const std::string& from,
                 std::string_view condition) const {
  std::vector<std::string> names;
  names.reserve(filled.size());
  for (const Column& column : filled) names.push_back(column.name);
  return {fmt::format("INSERT INTO {0} ({1}) SELECT {1} FROM ({2})", into, quote_names(names),
                      select_over(*this, from, condition)),
          {},
          {{"max_partitions_per_insert_block", "0"}, {"max_execution_time", "0"}}};
}

std::optional<std::string> View::source_loss() const {
  if (source.has_keyword("TTL")) return "has a TTL";
  const bool both_replace = source.engine == "ReplacingMergeTree" && target.engine == source.engine;
  if (source.engine == "MergeTree" || both_replace) return std::nullopt;
  return fmt::format("has the engine {}, which merges rows away", source.engine);
}

std::string View::inserts_into_source(const Client& client) const {
  std::string inserts =
      fmt::format("query_kind IN ('Insert', 'AsyncInsertFlush') AND NOT startsWith(query_id, {})",
                  quote_string(rebuild_prefix));
  if (!feeders_of(client, source.name).empty()) return inserts;
  return fmt::format("{} AND position(query, {}) > 0", inserts, quote_string(source.name.name));
}

SplitKey SplitKey::of(const Client& client, const View& view, const ViewOptions& options) {
  std::string expression = options.key.value_or(view.source.sorting_key);
  int depth = 0;
  for (const Token& token : tokenize(view.source.sorting_key)) {
    depth += token.is("(") ? 1 : token.is(")") ? -1 : 0;
    if (options.key || depth > 0 || !(token.is(",") || token.text == "DESC")) continue;
    expression.resize(token.text.data() - view.source.sorting_key.data());
    break;
  }
  if (!expression.empty()) {
    const std::string type = client
                                 .select({fmt::format("DESCRIBE (SELECT {} FROM {})", expression,
                                                      view.source.name.sql())})[0]
                                 .text(1);
    const std::vector<Token> tokens = tokenize(type);
    const std::string_view base = tokens.at(tokens[0].text == "LowCardinality" ? 2 : 0).text;
    // NULL and NaN fall in no range.
    for (const char* start : {"Int", "UInt", "Date", "String", "UUID", "Decimal"}) {
      if (base.starts_with(start)) return {expression, type};
    }
    if (options.key) {
      refuse(view.view,
             "its key {} is {}; choose an integer, a date or a string that is never NULL",
             expression, type);
    }
  }
  return {"_partition_id", "String"};
}

std::vector<std::string> SplitKey::bounds(const Client& client, const std::string& table,
                                          std::int64_t count, std::int64_t rows_each) const {
  std::vector<std::string> values;
  if (count <= 1) return values;
  // They are sorted as they read back from text, which is how the ranges use them.
  for (const Row& row : client.select({fmt::format(
           "SELECT toString(bound) FROM (SELECT DISTINCT CAST(toString(sample[intDiv(part * "
           "length(sample), {2}) + 1]), {3}) AS bound FROM (SELECT arraySort(groupArray({0})) AS "
           "sample FROM {1} WHERE _part_offset % {4} = 0) ARRAY JOIN range(1, {2}) AS part) "
           "ORDER BY bound",
           expression, table, count, quote_string(type), rows_each / 1000 + 1)})) {
    // The bounds are kept as JSON, and leaving one out only makes a range longer.
    if (job::is_utf8(row.text(0))) values.push_back(row.text(0));
  }
  return values;
}

std::string SplitKey::range(const std::vector<std::string>& bounds, std::size_t index) const {
  const auto compare = [&](const char* sign, const std::string& bound) {
    return fmt::format("({}) {} CAST({}, {})", expression, sign, quote_string(bound),
                       quote_string(type));
  };
  return fmt::format("{} AND {}", index > 0 ? compare(">=", bounds[index - 1]) : "1",
                     index < bounds.size() ? compare("<", bounds[index]) : "1");
}

}  // namespace interlock::clickhouse

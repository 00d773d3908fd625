#include "clickhouse/rebuild/view_graph.hpp"

#include <algorithm>

#include "clickhouse/permit.hpp"
#include "clickhouse/rebuild/unfit.hpp"
#include "clickhouse/scratch.hpp"
#include "support/digest.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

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

void require_plain_view(const Table& view) {
  const std::string name = view.name.text();
  if (view.engine != "MaterializedView") refuse("{} is not a materialized view", name);
  if (view.has_keyword("REFRESH")) refuse("{} is refreshable; use SYSTEM REFRESH VIEW", name);
  if (!view.to()) refuse("{} has no TO table", name);
}

ViewGraph::Target read_target(const Client& client, const TableName& name) {
  ViewGraph::Target target{Table::read(client, name), {}};
  for (Table& view : feeders_of(client, name)) {
    if (view.engine != "MaterializedView") continue;
    require_plain_view(view);
    std::vector<Table> sources = find_tables(
        client, fmt::format("has(arrayZip(dependencies_database, dependencies_table), ({}, {}))",
                            quote_string(view.name.database), quote_string(view.name.name)));
    if (sources.size() != 1) {
      refuse("{} has {} source tables, and not one", view.name.text(), sources.size());
    }
    target.edges.push_back({std::move(view), std::move(sources.front())});
  }
  return target;
}

void add_dependents(const Client& client, ViewGraph& graph) {
  for (std::size_t at = 0; at < graph.targets.size(); ++at) {
    std::vector<TableName> readers = graph.targets[at].table.views;
    for (const ViewGraph::Edge& edge : graph.targets[at].edges) {
      readers.insert(readers.end(), edge.view.views.begin(), edge.view.views.end());
    }
    for (const TableName& name : readers) {
      if (is_scratch(name)) continue;
      const Table view = Table::read(client, name);
      if (!view.to()) {
        refuse(
            "{} reads its target and has no TO table; --skip-dependents leaves that view as it is",
            name.text());
      }
      if (!graph.is_target(*view.to())) graph.targets.push_back(read_target(client, *view.to()));
    }
  }
}

void put_in_order(std::vector<ViewGraph::Target>& targets) {
  for (auto next = targets.begin(); next != targets.end(); ++next) {
    const auto waits = [&](const ViewGraph::Edge& edge) {
      return std::any_of(next, targets.end(),
                         [&](const auto& each) { return each.table.name == edge.source.name; });
    };
    const auto ready = std::find_if(next, targets.end(), [&](const ViewGraph::Target& each) {
      return std::ranges::none_of(each.edges, waits);
    });
    if (ready == targets.end()) refuse("its views form a cycle");
    std::iter_swap(next, ready);
  }
}

}  // namespace

ViewGraph ViewGraph::read(const Client& client, const Scope& scope) {
  const Table view = Table::read(client, {"", scope.view});
  require_plain_view(view);
  ViewGraph graph{{read_target(client, *view.to())}, ""};
  if (scope.with_dependents) add_dependents(client, graph);
  put_in_order(graph.targets);

  std::string text;
  for (const Target& target : graph.targets) {
    text += target.table.definition;
    for (const auto& [each, source] : target.edges) {
      text +=
          each.uuid + (each.name == view.name ? scope.query.value_or(each.select) : each.select);
      if (!graph.is_target(source.name)) text += source.uuid + source.definition;
    }
  }
  graph.fingerprint = sha256_hex(text);
  return graph;
}

bool ViewGraph::is_target(const TableName& table) const {
  return std::ranges::any_of(targets, [&](const Target& each) { return each.table.name == table; });
}

std::string inserts_into(const Client& client, const std::vector<TableName>& tables) {
  std::vector<std::string> ways;
  ways.reserve(tables.size());
  for (const TableName& table : tables) {
    ways.push_back(feeders_of(client, table).empty()
                       ? fmt::format("position(query, {}) > 0", quote_string(table.name))
                       : "1");
  }
  return fmt::format(
      "query_kind IN ('Insert', 'AsyncInsertFlush') AND NOT startsWith(query_id, {}) AND ({})",
      quote_string(rebuild_prefix), fmt::join(ways, " OR "));
}

}  // namespace interlock::clickhouse::rebuild

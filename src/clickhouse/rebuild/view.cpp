#include "clickhouse/rebuild/view.hpp"

#include <algorithm>

#include "clickhouse/rebuild/outside_inputs.hpp"
#include "clickhouse/rebuild/unfit.hpp"
#include "clickhouse/rebuild/whole_query.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

/// `*` stands for the ordinary columns, so the others are offered only if they are named.
std::vector<std::string> offered_columns(const View& view) {
  const Names named = view.source.columns_in(view.query.sql());
  std::vector<std::string> names;
  for (const LayoutColumn& column : view.source.columns) {
    const bool is_ordinary = column.kind.empty() || column.kind == "DEFAULT";
    if (is_ordinary || (column.kind != "EPHEMERAL" && named.contains(column.name))) {
      names.push_back(column.name);
    }
  }
  return names;
}

/// The query's rows as the target stores them, converted and with its defaults. Without
/// `with_blanks`, columns that neither the query nor an expression fills are left out.
std::string as_target(const View& view, const std::string& select, bool with_blanks) {
  std::vector<std::string> shown;
  std::vector<std::string> hidden{"1 AS interlock_one"};
  for (const LayoutColumn& column : view.target.columns) {
    const std::string type = quote_string(column.declared_type);
    std::string value = std::ranges::count(view.filled, column.name) > 0
                            ? "interlock_query." + column.sql()
                            : column.default_expression;
    const bool is_shown = column.is_stored() && (with_blanks || !value.empty());
    if (value.empty()) value = fmt::format("defaultValueOfTypeName({})", type);
    (is_shown ? shown : hidden)
        .push_back(fmt::format("_CAST({}, {}) AS {}", value, type, column.sql()));
  }
  return fmt::format("WITH {} SELECT {} FROM ({}) AS interlock_query", fmt::join(hidden, ", "),
                     fmt::join(shown, ", "), select);
}

QueryShape analyse(const Client& client, const View& view, const std::string& select) {
  std::vector<std::string> lines;
  // The later passes optimise, and so hide what was written.
  for (const Row& row : client.select(
           whole_query("EXPLAIN QUERY TREE passes = 1 " + as_target(view, select, false)))) {
    lines.push_back(row.text(0));
  }
  return QueryShape::of(TreeNode::parse(lines), view.source.table.name.text());
}

void match_columns(const Client& client, View& view) {
  for (const Row& row :
       client.select(whole_query(fmt::format("DESCRIBE ({})", view.query.sql())))) {
    const LayoutColumn* column = view.target.find(row.text(0));
    auto& names = column != nullptr && column->kind != "ALIAS" ? view.filled : view.ignored;
    if (std::ranges::count(names, row.text(0)) == 0) names.push_back(row.text(0));
  }
  if (view.filled.empty()) refuse("its query returns none of the target's columns");
}

/// The query must run as it is over a subquery in the source's place.
void check_rewriting(const Client& client, const View& view) {
  if (const std::size_t times = view.query.reads(view.source.table.name); times != 1) {
    refuse("its query names the source {} {} times, and not once", view.source.table.name.text(),
           times);
  }
  const auto is_computed = [&](const std::string& name) {
    return view.source.find(name)->kind == "MATERIALIZED" ||
           view.source.find(name)->kind == "ALIAS";
  };
  for (const std::string& used : view.shape.source_columns) {
    if (used.starts_with('_') && view.source.find(used.substr(0, used.find('.'))) == nullptr) {
      refuse("its query reads {}, which changes as parts are merged", used);
    }
  }
  const std::string table = view.source.table.name.sql();
  client.select(whole_query(fmt::format("DESCRIBE ({})", view.target_rows(view.select(table)))));
  if (std::ranges::none_of(view.source_columns, is_computed)) return;
  const QueryShape rewritten = analyse(
      client, view,
      view.query.over(fmt::format("(SELECT {} FROM {})", quote_names(view.source_columns), table)));
  const auto size = [](const QueryShape& shape) {
    std::size_t sum = 0;
    for (const auto& [name, term] : shape.outputs) sum += term->size;
    for (const Term::Pointer& term : shape.conditions) sum += term->size;
    return sum + (shape.group_keys ? shape.group_keys->size() : 0);
  };
  if (size(rewritten) != size(view.shape)) {
    refuse("its query has * beside a MATERIALIZED or ALIAS column; name the columns instead");
  }
}

/// A TTL must remove the same rows before and after a merge.
void check_ttl(const Layout& target) {
  if (target.has_rewriting_ttl) {
    refuse("a TTL of its target resets columns or groups rows, so its contents depend on the time");
  }
  if (target.merging == Merging::none) return;
  for (const std::string& name : target.columns_in(target.unexpired())) {
    if (target.find(name)->role == LayoutColumn::Role::key || name == target.version) continue;
    refuse("the TTL of its target reads {}, which merges change; base it on a column of the key",
           name);
  }
}

}  // namespace

View View::inspect(const Client& client, const Table& view, const std::string& select,
                   const Layout& source, const Layout& target) {
  View found{view.name, source, target, {select, view.name.database, source.table.name}};
  found.source_columns = offered_columns(found);
  check_ttl(target);
  try {
    match_columns(client, found);
    found.shape = analyse(client, found, select);
    check_outside_inputs(client, found.shape, source, target);
    found.facts = check_merges(found.shape, source, target);
    check_rewriting(client, found);
  } catch (const Refused& cause) {
    refuse("its query does not run on stored rows: {}", cause.what());
  }
  return found;
}

std::string View::select(const std::string& table, std::string_view condition) const {
  const auto rows = [&](std::string_view modifier) {
    return fmt::format("SELECT {} FROM {}{} WHERE {}", quote_names(source_columns), table, modifier,
                       condition);
  };
  if (source.merging != Merging::replacing) return query.over('(' + rows("") + ')');
  // The limit keeps the query's own filters from choosing partitions before FINAL has seen them.
  std::string latest = rows(" FINAL") + " LIMIT 9223372036854775807";
  if (facts.passes_deletions) {
    // FINAL hides a deletion, which the target needs against an older version that arrives late.
    latest += fmt::format(
        " UNION ALL {0} AND {1} AND ({2}) NOT IN (SELECT {2} FROM {3} FINAL WHERE ({2}) IN (SELECT "
        "{2} FROM {3} WHERE {4} AND {1})) ORDER BY {5} DESC LIMIT 1 BY {2}",
        rows(""), quote_name(source.is_deleted), fmt::join(source.keys, ", "), table, condition,
        quote_name(source.version));
  }
  return query.over('(' + latest + ')');
}

std::string View::target_rows(const std::string& select) const {
  return as_target(*this, select, true);
}

Query View::fill(const std::string& into, const std::string& select) const {
  // Expired rows would be back until the next merge, but views that read the target need them.
  const bool skips_expired = !target.expiries.empty() && target.table.views.empty();
  Query insert = whole_query(fmt::format(
      "INSERT INTO {0} ({1}) SELECT {1} FROM ({2}) WHERE {3}", into,
      quote_names(skips_expired ? target.stored_columns() : filled),
      skips_expired ? target_rows(select) : select, skips_expired ? target.unexpired() : "1"));
  // As the view itself does.
  insert.settings["insert_allow_materialized_columns"] = "1";
  insert.settings["insert_null_as_default"] = "0";
  insert.settings["max_partitions_per_insert_block"] = "0";
  return insert;
}

std::string View::forgetting() const {
  const std::string table = source.table.name.text();
  if (!source.expiries.empty() || source.has_rewriting_ttl) return table + " has a TTL";
  if (source.merging == Merging::replacing && target.merging == Merging::none) {
    return table + " keeps only the last version of each row";
  }
  return "";
}

}  // namespace interlock::clickhouse::rebuild

#include "clickhouse/rebuild/layout.hpp"

#include <algorithm>

#include "clickhouse/rebuild/sql_text.hpp"
#include "clickhouse/rebuild/unfit.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

using Role = LayoutColumn::Role;

/// The column that an expression is, or else nothing.
std::string column_named_by(std::string_view expression) {
  const std::vector<Token> tokens = tokenize(expression);
  return tokens.size() == 1 && tokens[0].is_name() ? tokens[0].name() : "";
}

/// The members of `a, b` or `(a, b)`.
std::vector<std::string> members_of(std::string_view list) {
  const std::vector<Token> tokens = tokenize(list);
  const Call tuple = Call::at(tokens);
  const bool is_tuple =
      tuple.length == tokens.size() && (tuple.name.empty() || tuple.name == "tuple");
  return is_tuple ? tuple.arguments : split_list(tokens);
}

void read_ttl(Layout& layout, Tokens clauses) {
  const std::size_t start = find_outermost(clauses, "TTL") + 1;
  const std::size_t end = find_outermost(clauses, "SETTINGS");
  if (start > end) return;
  for (const std::string& text : split_list(clauses.subspan(start, end - start))) {
    const std::vector<Token> tokens = tokenize(text);
    const Tokens rule{tokens};
    const auto has = [&](const char* word) { return find_outermost(rule, word) < rule.size(); };
    // The commas after GROUP BY do not part rules.
    if (has("GROUP")) {
      layout.has_rewriting_ttl = true;
      return;
    }
    if (has("TO") || has("RECOMPRESS")) continue;
    const std::size_t where = find_outermost(rule, "WHERE");
    layout.expiries.push_back(fmt::format("({}) <= now() AND ({})", text_of(rule.first(where)),
                                          has("WHERE") ? text_of(rule.subspan(where + 1)) : "1"));
  }
}

/// Returns the engine's own arguments.
std::vector<std::string> read_engine(Layout& layout) {
  std::string_view engine = layout.table.engine;
  for (const std::string_view prefix : {"Replicated", "Shared"}) {
    if (!engine.starts_with(prefix)) continue;
    engine.remove_prefix(prefix.size());
    layout.is_replicated = true;
  }
  layout.is_summing = engine == "SummingMergeTree";
  if (layout.is_summing || engine == "AggregatingMergeTree") {
    layout.merging = Merging::combining;
  } else if (engine == "ReplacingMergeTree") {
    layout.merging = Merging::replacing;
  } else if (engine != "MergeTree") {
    refuse(
        "{} has the engine {}, and not one of MergeTree, ReplacingMergeTree, SummingMergeTree and "
        "AggregatingMergeTree",
        layout.table.name.text(), layout.table.engine);
  }
  const std::vector<Token> tokens = tokenize(layout.table.definition);
  const Tokens columns = Tokens{tokens}.first(find_outermost(tokens, "ENGINE"));
  const Tokens clauses = Tokens{tokens}.subspan(std::min(columns.size() + 2, tokens.size()));
  layout.has_rewriting_ttl = std::ranges::count(columns, "TTL", &Token::text) > 0;
  read_ttl(layout, clauses);
  std::vector<std::string> arguments = Call::at(clauses).arguments;
  // The path and the name of a replica.
  std::erase_if(arguments, [](const std::string& each) { return each.starts_with('\''); });
  return arguments;
}

void read_function(LayoutColumn& column) {
  const Call type = Call::parse(column.declared_type);
  if (!type.name.ends_with("AggregateFunction")) return;
  // The version of a state's format may come first.
  const std::string& text = type.arguments.at(parse_number<int>(type.arguments.at(0)) ? 1 : 0);
  column.function = Call::parse(text).name;
  column.parameters = text.substr(column.function.size());
  column.aggregate = Aggregate::named(column.function, !column.parameters.empty());
}

/// `summed` are the columns that the engine names; none means all.
void assign_role(const Layout& layout, LayoutColumn& column, bool is_in_key, const Names& summed) {
  const bool is_summable = column.type.is_number() || column.type.name == "Bool";
  if (std::ranges::count(layout.keys, column.name, column_named_by) > 0) {
    column.role = Role::key;
  } else if (layout.merging != Merging::combining || !column.is_stored()) {
    column.role = Role::value;
  } else if (column.type.name == "AggregateFunction") {
    column.role = Role::state;
  } else if (!column.function.empty() && !is_in_key) {
    const bool chooses = column.function == "any" || column.function == "anyLast";
    column.role = chooses ? Role::label : Role::combined;
  } else if (layout.is_summing && is_summable && !is_in_key &&
             (summed.empty() || summed.contains(column.name))) {
    column.role = Role::combined;
    column.function = "sum";
    column.aggregate = Aggregate::named("sum");
  } else {
    column.role = Role::label;
  }
  const bool is_in_map = column.name.substr(0, column.name.find('.')).ends_with("Map");
  const bool sums_tuples = layout.table.setting("allow_tuple_element_aggregation") == 1;
  if (column.role == Role::label &&
      ((layout.is_summing && is_in_map && column.type.name == "Array") ||
       (sums_tuples && column.type.name == "Tuple"))) {
    refuse("{} merges {} by its elements; use a SimpleAggregateFunction(sumMap, ...) column",
           layout.table.name.text(), column.name);
  }
}

}  // namespace

Layout Layout::read(const Client& client, Table table) {
  Layout layout{std::move(table)};
  const std::vector<std::string> arguments = read_engine(layout);
  layout.keys = members_of(layout.table.sorting_key);
  Names summed;
  if (layout.merging == Merging::replacing) {
    if (layout.keys.empty())
      refuse("{} replaces rows, but has no sorting key", layout.table.name.text());
    if (!arguments.empty()) layout.version = column_named_by(arguments[0]);
    if (arguments.size() > 1) layout.is_deleted = column_named_by(arguments[1]);
  } else if (layout.merging == Merging::combining) {
    for (std::string& each : members_of(layout.table.partition_key)) {
      if (std::ranges::count(layout.keys, each) == 0) layout.keys.push_back(std::move(each));
    }
    for (const std::string& each : members_of(arguments.empty() ? "" : arguments[0])) {
      summed.insert(column_named_by(each));
    }
  }
  for (const Row& row : client.select(
           {"SELECT name, type, default_kind, default_expression, is_in_sorting_key OR "
            "is_in_partition_key FROM system.columns WHERE database = {database:String} AND table "
            "= {table:String} ORDER BY position",
            {{"database", layout.table.name.database}, {"table", layout.table.name.name}}})) {
    LayoutColumn column{row.text(0), row.text(1), ValueType::parse(row.text(1)), row.text(2),
                        row.text(3)};
    read_function(column);
    assign_role(layout, column, row.integer(4) == 1, summed);
    layout.columns.push_back(std::move(column));
  }
  return layout;
}

const LayoutColumn* Layout::find(std::string_view name) const {
  const auto found = std::ranges::find(columns, name, &LayoutColumn::name);
  return found == columns.end() ? nullptr : &*found;
}

std::vector<std::string> Layout::stored_columns() const {
  std::vector<std::string> names;
  for (const LayoutColumn& column : columns) {
    if (column.is_stored()) names.push_back(column.name);
  }
  return names;
}

Names Layout::columns_in(std::string_view expression) const {
  Names names;
  for (const Token& token : tokenize(expression)) {
    if (token.is_name() && find(token.name()) != nullptr) names.insert(token.name());
  }
  return names;
}

std::vector<std::string> Layout::vanishing_sums() const {
  std::vector<std::string> names;
  for (const LayoutColumn& column : columns) {
    if (Call::parse(column.declared_type).name.ends_with("AggregateFunction")) return {};
    if (column.role == Role::combined) names.push_back(column.name);
  }
  return names;
}

std::string Layout::unexpired() const {
  return expiries.empty() ? "1" : fmt::format("NOT ifNull({}, 0)", fmt::join(expiries, " OR "));
}

std::string Layout::key_hash() const {
  if (keys.empty()) return "materialize(toUInt64(0))";
  return fmt::format("cityHash64(tuple({}))", fmt::join(keys, ", "));
}

}  // namespace interlock::clickhouse::rebuild

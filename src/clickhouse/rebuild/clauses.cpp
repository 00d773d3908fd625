#include "clickhouse/rebuild/clauses.hpp"

#include "clickhouse/client/result.hpp"
#include "clickhouse/rebuild/unfit.hpp"
#include "support/spelling.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

[[noreturn]] void refuse_clause(std::string_view clause) {
  refuse(
      "with {} in its query, the result depends on the order of rows or on how they were batched; "
      "move that to the queries that read the target",
      clause);
}

void check_settings(std::string_view line) {
  static const Names harmless{"join_use_nulls",     "join_algorithm",
                              "transform_null_in",  "prefer_column_name_to_alias",
                              "max_threads",        "max_block_size",
                              "max_memory_usage",   "max_bytes_before_external_group_by",
                              "cast_keep_nullable", "short_circuit_function_evaluation",
                              "log_comment",        "date_time_input_format"};
  for (const std::string_view word : split(line, ' ')) {
    const std::string_view name = word.substr(0, word.find('='));
    if (name == word || name.starts_with("allow_") || harmless.contains(name)) continue;
    refuse("its query has the setting {}, which is not known to leave the result alone", name);
  }
}

void check_query(const TreeNode& query) {
  static const Names clauses{"PROJECTION COLUMNS", "PROJECTION", "WITH",  "JOIN TREE", "PREWHERE",
                             "GROUP BY",           "HAVING",     "WHERE", "ORDER BY"};
  static const Names attributes{"id",       "alias",       "is_subquery",     "is_cte",
                                "cte_name", "is_distinct", "is_group_by_all", "is_order_by_all"};
  for (const TreeNode& clause : query.children) {
    if (clause.label.starts_with("SETTINGS ")) {
      check_settings(clause.label);
    } else if (!clauses.contains(clause.label)) {
      refuse_clause(clause.label.starts_with("LIMIT BY") ? "LIMIT BY" : clause.label);
    }
  }
  for (const auto& [name, value] : query.attributes) {
    if (name == "group_by_type") refuse_clause("GROUP BY " + value);
    if (name == "is_group_by_with_totals") refuse_clause("WITH TOTALS");
    if (!attributes.contains(name)) refuse_clause(name);
  }
}

void check_join(const TreeNode& join) {
  const std::string kind = join.attribute("kind");
  const std::string strictness = join.attribute("strictness");
  if (strictness == "ALL" && kind != "PASTE") return;
  if (kind == "LEFT" && Names{"ANY", "SEMI", "ANTI"}.contains(strictness)) return;
  refuse(
      "which rows its {} {} JOIN keeps depends on their order or their batches; use LEFT ANY JOIN, "
      "LEFT SEMI JOIN or a plain JOIN",
      strictness, kind);
}

}  // namespace

void check_clauses(const TreeNode& node) {
  if (node.label == "QUERY") check_query(node);
  if (node.label == "JOIN") check_join(node);
  if (node.attribute("with_fill") == "1") refuse_clause("WITH FILL");
  if (node.attribute("function_type") == "window") {
    refuse_clause(fmt::format("the window function {}()", node.attribute("function_name")));
  }
  if (node.attributes.contains("sample_size")) refuse_clause("SAMPLE");
  if (node.label == "TABLE_FUNCTION" && node.attribute("table_function_name") != "numbers") {
    refuse("its query reads the table function {}(); put those rows into a table or a dictionary",
           node.attribute("table_function_name"));
  }
}

}  // namespace interlock::clickhouse::rebuild

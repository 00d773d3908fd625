#include "clickhouse/rebuild/exchange.hpp"

#include <set>

#include <fmt/format.h>

#include "clickhouse/rebuild/parts.hpp"
#include "clickhouse/rebuild/whole_query.hpp"
#include "clickhouse/scratch.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

std::string modify_query(const Plan& plan, const std::string& select) {
  return fmt::format("ALTER TABLE {} MODIFY QUERY {}", plan.view.sql(), select);
}

/// Empty if there is nothing to do.
std::string take_over(const Client& client, const Stage& stage, const std::string& from) {
  if (!stage.deduplicates()) {
    return fmt::format("EXCHANGE TABLES {} AND {}", quote_name(from), stage.name().sql());
  }
  std::set<std::string> steps;
  for (const TableName& table : {stage.name(), TableName{"", from}}) {
    for (const std::string& id : Parts{client, table}.partitions()) {
      // Unlike DROP PARTITION, this does not make the table forget the inserts into it.
      steps.insert(
          fmt::format("REPLACE PARTITION ID {} FROM {}", quote_string(id), quote_name(from)));
    }
  }
  if (steps.empty()) return "";
  return fmt::format("ALTER TABLE {} {}", stage.name().sql(), fmt::join(steps, ", "));
}

void run_in_order(const Client& client, std::vector<std::string> statements) {
  std::erase(statements, "");
  if (statements.empty()) return;
  Query query = whole_query(fmt::to_string(fmt::join(statements, " PARALLEL WITH ")));
  query.settings["max_threads"] = "1";
  query.settings["max_ast_elements"] = "0";
  query.settings["allow_replace_partition_from_empty_source"] = "1";
  query.settings["allow_materialized_view_with_bad_select"] = "1";
  client.execute(query);
}

}  // namespace

void exchange(const Client& client, const Plan& plan,
              const std::map<std::string, std::string>& successors,
              const std::map<std::string, std::string>& backups) {
  // The query goes first, so that no row of the old one can reach the new table.
  std::vector<std::string> statements{plan.scope.query ? modify_query(plan, *plan.scope.query)
                                                       : ""};
  std::vector<Parts> before;
  for (const Stage& stage : plan.stages) {
    statements.push_back(take_over(client, stage, successors.at(stage.name().text())));
    before.emplace_back(client, stage.name());
  }
  try {
    run_in_order(client, statements);
  } catch (const Refused&) {
    std::vector<std::string> undo;
    for (std::size_t at = 0; const Stage& stage : plan.stages) {
      const bool was_taken =
          stage.deduplicates() ? Parts{client, stage.name()}.mark() != before[at].mark()
                               : Table::read(client, stage.name()).uuid != stage.target.table.uuid;
      const auto& former = stage.deduplicates() ? backups : successors;
      if (was_taken) undo.push_back(take_over(client, stage, former.at(stage.name().text())));
      ++at;
    }
    if (Table::read(client, plan.view).select != plan.stored_query) {
      undo.push_back(modify_query(plan, plan.stored_query));
    }
    run_in_order(client, undo);
    for (const auto& [target, backup] : backups) drop_table(client, backup);
    throw;
  }
}

}  // namespace interlock::clickhouse::rebuild

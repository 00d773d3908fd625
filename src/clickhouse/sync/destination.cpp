#include "clickhouse/sync/destination.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "clickhouse/scratch.hpp"

namespace interlock::clickhouse {
namespace {

constexpr std::int64_t least_window = 100;

std::string identity_of(const Client& client, const Table& table) {
  if (!table.engine.starts_with("Replicated")) return table.uuid;
  const Result found = client.select(
      {"SELECT zookeeper_path FROM system.replicas WHERE database = {database:String} AND table = "
       "{table:String}",
       {{"database", table.name.database}, {"table", table.name.name}}});
  return found.empty() ? "" : found[0].text(0);
}

void require_same_on_every_node(const Client& client, const Topology& topology,
                                const Table& table) {
  std::set<std::string> identities;
  if (is_replicated_engine(table.engine)) {
    for (const Client& node : topology.each_node(client)) {
      identities.insert(identity_of(node, table));
    }
  }
  if (identities.size() == 1) return;
  throw Error{fmt::format(
      "the ClickHouse URL leads to {} nodes, which do not share the rows of {}, so a sync would "
      "scatter them. Give the URL of one node, or use a table that is replicated on them all",
      topology.nodes, table.name.text())};
}

std::int64_t setting_of(const Client& client, const Table& table, const std::string& key) {
  if (const auto own = table.setting(key)) return *own;
  const char* const defaults = table.engine.starts_with("Replicated")
                                   ? "system.replicated_merge_tree_settings"
                                   : "system.merge_tree_settings";
  return client
      .select({fmt::format("SELECT value FROM {} WHERE name = {}", defaults, quote_string(key))})[0]
      .integer(0);
}

}  // namespace

Destination::Destination(const Client& client, const Topology& topology, const TableName& name,
                         Repeats repeats)
    : client_{(topology.is_balanced() ? client.on_one_node() : client).for_this_job()} {
  add({.table = Table::read(client_, name), .identity = ""}, topology, 0);
  if (repeats == Repeats::must_be_dropped) require_deduplication();
  read_settings();
}

void Destination::add(Receiver receiver, const Topology& topology, int depth) {
  if (depth > 20) throw Error{fmt::format("the views behind {} form a loop", table().name.text())};
  if (topology.is_balanced() && receiver.stores_rows()) {
    require_same_on_every_node(client_, topology, receiver.table);
  }
  receiver.identity = identity_of(client_, receiver.table);
  const std::vector<TableName> views = receiver.table.views;
  const std::size_t place = receivers_.size();
  receivers_.push_back(std::move(receiver));
  for (const TableName& name : views) {
    // A rebuild's shadow writes to a copy of a target that is checked anyway.
    if (is_scratch(name)) continue;
    const Table view = Table::read(client_, name);
    add({Table::read(client_, view.target()), "", view, place}, topology, depth + 1);
  }
}

void Destination::require_deduplication() {
  std::vector<std::string> fixes;
  for (Receiver& receiver : receivers_) {
    const Table& each = receiver.table;
    if (!receiver.stores_rows()) continue;
    if (!each.engine.ends_with("MergeTree")) {
      throw Error{
          fmt::format("{} cannot be synced exactly once: {} has the engine {}, which does not "
                      "deduplicate inserts",
                      table().name.text(), each.name.text(), each.engine)};
    }
    const bool is_replicated = is_replicated_engine(each.engine);
    const std::string key =
        fmt::format("{}replicated_deduplication_window", is_replicated ? "" : "non_");
    receiver.window = setting_of(client_, each, key);
    if (is_replicated) receiver.window_seconds = setting_of(client_, each, key + "_seconds");
    most_partitions_ = std::min(most_partitions_, receiver.window / 2);
    if (receiver.window < least_window) {
      fixes.push_back(
          fmt::format("ALTER TABLE {} MODIFY SETTING {} = 10000", each.name.sql(), key));
    }
  }
  if (fixes.empty()) return;
  throw Error{fmt::format(
      "{} cannot be synced exactly once, because a batch that is sent again would count twice. It "
      "needs a deduplication window. That also drops another writer's insert if it repeats a "
      "recent one exactly, unless each has an insert_deduplication_token of its own. Fix that "
      "with: {};",
      table().name.text(), fmt::join(fixes, "; "))};
}

void Destination::read_settings() {
  settings_ = {{"async_insert", "0"},
               {"insert_allow_materialized_columns", "1"},
               {"insert_deduplicate", "1"},
               {"deduplicate_blocks_in_dependent_materialized_views", "1"},
               {"materialized_views_ignore_errors", "0"},
               {"date_time_input_format", "best_effort"},
               {"date_time_output_format", "iso"},
               {"precise_float_parsing", "1"},
               {"input_format_null_as_default", "0"},
               {"input_format_try_infer_dates", "0"},
               {"input_format_try_infer_datetimes", "0"},
               {"input_format_tsv_detect_header", "0"},
               {"output_format_json_quote_64bit_integers", "0"},
               {"use_query_cache", "0"}};
  // Older servers do not know deduplicate_insert, which overrides insert_deduplicate.
  for (const Row& row : client_.select(
           {"SELECT name, if(name = 'deduplicate_insert', 'enable', default) FROM system.settings "
            "WHERE name = 'deduplicate_insert' OR (changed AND match(name, "
            "'^(input_|output_)?format_|insert_block_size|overflow_mode$'))"})) {
    settings_.emplace(row.text(0), row.text(1));
  }
}

void Destination::send(std::string_view token, std::string_view columns,
                       std::string_view rows) const {
  Query insert = query(insert_into(table().name.sql(), columns));
  insert.settings.insert({{"insert_deduplication_token", std::string{token}},
                          {"max_partitions_per_insert_block", std::to_string(most_partitions_)}});
  client_.insert(insert, rows);
}

std::string insert_into(std::string_view table, std::string_view columns) {
  return fmt::format("INSERT INTO {} ({}) FORMAT TabSeparated", table, columns);
}

}  // namespace interlock::clickhouse

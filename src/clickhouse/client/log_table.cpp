#include "clickhouse/client/log_table.hpp"

#include <fmt/format.h>

#include "clickhouse/client/catalog.hpp"
#include "clickhouse/client/distributed_ddl.hpp"

namespace interlock::clickhouse {

using Kind = Topology::Kind;

std::vector<LogTable::Copy> LogTable::read(const Client& client, const Topology& topology,
                                           std::string_view what, std::string_view clauses) const {
  const TableName table{topology.database, fmt::format("interlock_{}", subject)};
  std::vector<Copy> copies;
  for (const Client& node : topology.each_node(client)) {
    Copy& copy = copies.emplace_back(engine_of(node, table));
    if (copy.engine.empty()) continue;
    std::string source = table.sql();
    if (topology.kind == Kind::replicated_database) {
      // Such a database replicates a table only within each shard.
      source = topology.on_every_host(source);
    } else if (is_replicated_engine(copy.engine)) {
      catch_up(node, source);
    }
    copy.result = node.select({fmt::format("SELECT {} FROM {} {}", what, source, clauses),
                               {},
                               {{"skip_unavailable_shards", "0"}, {"use_query_cache", "0"}}});
  }
  return copies;
}

void LogTable::create(const Client& client, const Topology& topology) const {
  std::string on_cluster;
  std::string engine = "MergeTree";
  if (topology.kind != Kind::plain) {
    // The database chooses the path in Keeper, and refuses both another one and ON CLUSTER.
    engine = "ReplicatedMergeTree";
  } else if (topology.cluster) {
    on_cluster = " ON CLUSTER " + quote_name(*topology.cluster);
    // The path names no shard, so that every host has the same rows.
    engine = fmt::format(
        "ReplicatedMergeTree('/clickhouse/interlock/{{database}}/{}', '{{shard}}-{{replica}}')",
        subject);
  }
  execute_ddl(
      client,
      {fmt::format("CREATE TABLE IF NOT EXISTS interlock_{}{} ({}) ENGINE = {} ORDER BY {}{}",
                   subject, on_cluster, columns, engine, sorting_key,
                   topology.cluster ? "" : " SETTINGS fsync_after_insert = 1")});
}

void LogTable::append(const Client& client, const Topology& topology, std::string_view column_names,
                      std::string_view rows) const {
  Query query{
      fmt::format("INSERT INTO interlock_{} ({}) FORMAT TabSeparated", subject, column_names),
      {},
      {{"async_insert", "0"}, {"distributed_foreground_insert", "1"}}};
  // Every insert in Cloud has a quorum.
  if (topology.cluster && topology.kind != Kind::cloud) query.settings["insert_quorum"] = "auto";
  client.insert(query, rows);
}

}  // namespace interlock::clickhouse

#include "clickhouse/migrate/file_session.hpp"

#include <fmt/format.h>

#include "clickhouse/client/distributed_ddl.hpp"

namespace interlock::clickhouse {
namespace {

constexpr std::size_t default_max_query_size = 262'144;

void set_waiting_for_mutations(Query& query, bool waits) {
  for (const char* name : {"mutations_sync", "alter_sync", "lightweight_deletes_sync"}) {
    query.settings[name] = waits ? "2" : "0";
  }
}

}  // namespace

void require_effect_on_every_node(const Client& client, const Topology& topology,
                                  const StatementShape& shape) {
  if (!topology.is_balanced() || topology.kind != Topology::Kind::plain) return;
  if (shape.is_on_cluster || shape.stays_in_session) return;
  std::string remedy = "Add ON CLUSTER";
  if (shape.verb == "insert") {
    // A table that is not listed is temporary, or is still to be created.
    const std::string engine = shape.table ? engine_of(client, *shape.table) : "";
    if (engine.empty() || is_shared_engine(engine)) return;
    remedy = "Insert into a replicated or Distributed table";
  }
  throw Error{fmt::format(
      "it would change only one of the {} nodes behind the URL. {}, or give the URL of one node",
      topology.nodes, remedy)};
}

FileSession::FileSession(const Client& client, Topology topology, Names url_settings)
    : client_{client.on_one_node()},
      topology_{std::move(topology)},
      url_settings_{std::move(url_settings)},
      settings_{{"async_insert", "0"},
                {"distributed_foreground_insert", "1"},
                {"implicit_select", "0"},
                {"insert_deduplicate", "0"}} {
  // Or an insert that is applied again after a rollback would be dropped as a repeat. Newer servers
  // obey these two instead of insert_deduplicate, and older ones refuse them.
  for (const Row& row : client_.select({"SELECT name FROM system.settings WHERE name IN "
                                        "('deduplicate_insert', 'deduplicate_insert_select')"})) {
    settings_[row.text(0)] = "disable";
  }
}

void FileSession::execute(const std::string& sql, const StatementShape& shape) {
  Query query{sql, {}, settings_};
  query.settings["max_query_size"] = std::to_string(sql.size() + default_max_query_size);
  set_waiting_for_mutations(query, true);
  std::optional<NewMutations> mutations;
  try {
    require_effect_on_every_node(client_, topology_, shape);
    catch_up_on(shape.names_read);
    mutations = watch_mutations(query, shape);
  } catch (const Error& cause) {
    throw Unavailable{cause.what()};
  }

  if (shape.stays_in_session || shape.verb == "insert") {
    client_.execute(query);
  } else {
    execute_ddl(client_, std::move(query));
  }
  if (mutations) mutations->await();
  if (shape.verb == "set") repeat_settings_of(sql);
}

// The writers, and earlier files, may have inserted on other replicas.
void FileSession::catch_up_on(const Names& tables) const {
  if (tables.empty()) return;
  for (const Row& row : client_.select({"SELECT database, name, engine FROM system.tables WHERE "
                                        "match(engine, '^(Replicated|Shared)')"})) {
    if (!tables.contains(row.text(1)) || !is_replicated_engine(row.text(2))) continue;
    catch_up(client_, TableName{row.text(0), row.text(1)}.sql());
  }
}

std::optional<NewMutations> FileSession::watch_mutations(Query& query,
                                                         const StatementShape& shape) const {
  if (!shape.table || shape.verb == "insert") return std::nullopt;
  const std::string engine = engine_of(client_, *shape.table);
  // A view passes a mutation on to the table behind it.
  const TableName table =
      engine == "MaterializedView" ? Table::read(client_, *shape.table).target() : *shape.table;
  const bool is_local = engine.ends_with("MergeTree") && !is_replicated_engine(engine) &&
                        !shape.is_on_cluster && topology_.kind == Topology::Kind::plain;
  // ClickHouse sends no progress while it waits for a mutation, so a proxy would cut it off. Only
  // a local mutation is sure to be listed as soon as its statement returns.
  const bool polls = is_local && !shape.has_several_effects;
  const bool may_turn_waiting_off = query.sql.find("_sync") != std::string::npos;
  if (!polls && !may_turn_waiting_off) return std::nullopt;
  set_waiting_for_mutations(query, !polls);
  const Topology hosts = is_local ? Topology{.database = topology_.database} : topology_;
  return NewMutations{[this, hosts](std::string_view columns, std::string_view condition) {
                        return hosts.select_everywhere(client_, columns, "system.mutations",
                                                       condition);
                      },
                      table};
}

// A setting in the URL would win over the session's.
void FileSession::repeat_settings_of(std::string_view set_statement) {
  const std::vector<Token> tokens = tokenize(set_statement);
  for (auto name = tokens.begin() + 1; name + 2 < tokens.end(); ++name) {
    if (!name[1].is("=") || !url_settings_.contains(name->name())) continue;
    std::string value;
    for (auto piece = name + 2; piece != tokens.end() && !piece->is(","); ++piece) {
      value += piece->name();
    }
    if (name[2].is("default")) {
      settings_.erase(name->name());
    } else {
      settings_[name->name()] = value;
    }
  }
}

}  // namespace interlock::clickhouse

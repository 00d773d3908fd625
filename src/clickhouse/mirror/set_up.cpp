// Installing a mirror, and removing it.

#include <algorithm>

#include <fmt/format.h>

#include "clickhouse/mirror/installed_mirror.hpp"
#include "clickhouse/mirror/mirror.hpp"
#include "clickhouse/mirror/source_lock.hpp"
#include "clickhouse/mirror/target_table.hpp"
#include "clickhouse/pause.hpp"
#include "clickhouse/sync/rejects.hpp"
#include "clickhouse/sync/sync_tables.hpp"
#include "support/text.hpp"
#include "support/waiting.hpp"

namespace interlock::clickhouse {
namespace {

using namespace std::chrono_literals;

/// Runs `change` under the mirror's lock. The application's statements queue up behind a change of
/// a trigger that waits, so it waits briefly and tries again.
void change_trigger(const Site& site, postgres::Connection& postgres, const Capture& capture,
                    std::int64_t source_oid, const Observer& observer,
                    const std::function<void()>& change) {
  std::chrono::milliseconds wait = 500ms;
  Patience{observer, site.options.wait}.await([&]() -> std::vector<std::string> {
    try {
      SyncTransaction transaction{postgres};
      capture.lock();
      capture.limit_lock_waits(wait, source_oid);
      change();
      transaction.commit();
      return {};
    } catch (const postgres::Refused& refusal) {
      if (!is_lock_conflict(refusal)) throw;
    }
    sleep_unless_stopped(observer.stop, wait);
    wait = std::min<std::chrono::milliseconds>(wait * 2, 4s);
    return {"PostgreSQL's transactions that use the table"};
  });
}

void create_table(const Site& site, const TableName& name, const SourceTable& source) {
  const Topology topology = site.topology();
  if (topology.kind == Topology::Kind::plain && (topology.cluster || topology.is_balanced())) {
    throw Error{fmt::format(
        "ClickHouse has several nodes, so make the mirror's table in a migration, with ON CLUSTER "
        "and your Keeper path, or else give the URL of one node. Then run this again. The table "
        "is: {}",
        create_statement(name, source, true))};
  }
  const bool is_replicated = topology.kind == Topology::Kind::replicated_database;
  site.clickhouse().execute({create_statement(name, source, is_replicated)});
}

/// A version that leaves no room above it is not the mirror's, and the copy removes its row.
std::int64_t last_version(const Destination& destination) {
  return destination.client()
      .select(destination.query(fmt::format("SELECT max({0}) FROM {1} WHERE {0} < 4e18",
                                            version_column, destination.table().name.sql())))[0]
      .integer(0);
}

bool has_rows(const Destination& destination) {
  return !destination.client()
              .select(destination.query(
                  fmt::format("SELECT 1 FROM {} LIMIT 1", destination.table().name.sql())))
              .empty();
}

}  // namespace

void set_up_mirror(const Site& site, const std::string& name, const Observer& observer) {
  const SyncOptions& options = sync_named(site.options, name);
  const auto postgres = site.postgres();
  const Capture capture{*postgres, name};
  const SourceTable source = SourceTable::read(*postgres, options);
  const std::string key = Capture::key_definition(source);
  const auto needs_trigger = [&](const std::optional<MirrorState>& state) {
    return !capture.watched_relations(source) || !state || state->key_definition != key;
  };
  const std::optional<MirrorState> known = MirrorState::load(*postgres, name);
  if (needs_trigger(known) && !source.is_ours) {
    throw Error{fmt::format("only the role {}, which owns {}, can put a mirror's trigger on it",
                            source.owner, source.sql)};
  }

  const TableName table = TableName::parse(options.table);
  if (!table_exists(site.clickhouse(), table)) create_table(site, table, source);
  const Destination destination{site.clickhouse(), site.topology(), table,
                                Destination::Repeats::are_harmless};
  const std::string target = destination.table().name.text();
  const std::string& identity = destination.receivers().front().identity;
  const bool is_known_table = known && known->target_identity == identity;
  missing_columns(destination, source, is_known_table ? known->column_types : "");
  if (!(known && known->target == target) && !is_known_table &&
      !was_made_for(destination.table(), source) && has_rows(destination)) {
    throw Error{
        fmt::format("{} has rows, which the mirror would remove. Empty it first, or name "
                    "another table",
                    target)};
  }
  const std::int64_t version = last_version(destination);

  install_sync_tables(*postgres);
  change_trigger(site, *postgres, capture, source.oid, observer, [&] {
    const std::optional<MirrorState> state = MirrorState::load(*postgres, name);
    if (needs_trigger(state)) {
      capture.drop(source.oid);
      capture.create(source);
    } else if (state->target_identity == identity) {
      return;
    }
    capture.raise_versions_above(version);
    MirrorState{name, key, target, identity, column_types(destination, source)}.save(*postgres);
    InstalledMirror{*postgres, name, options}.begin_whole_copy();
  });
}

void remove_mirror(const Site& site, const std::string& name, const Observer& observer) {
  const auto postgres = site.postgres();
  const std::optional<MirrorState> state = MirrorState::load(*postgres, name);
  if (!state) {
    const std::vector<std::string> names = installed_mirrors(*postgres);
    throw Error{fmt::format("no mirror {} is installed{}", in_quotes(name),
                            did_you_mean(name, {names.begin(), names.end()}))};
  }
  const Capture capture{*postgres, name};
  change_trigger(site, *postgres, capture, 0, observer, [&] {
    capture.drop(0);
    state->erase(*postgres);
    Rejects{*postgres, name}.forget_all();
  });
}

}  // namespace interlock::clickhouse

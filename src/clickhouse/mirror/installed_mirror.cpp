#include "clickhouse/mirror/installed_mirror.hpp"

#include <fmt/format.h>

#include "clickhouse/mirror/mirror.hpp"
#include "clickhouse/mirror/target_table.hpp"
#include "clickhouse/sync/rejects.hpp"
#include "clickhouse/sync/sync_tables.hpp"

namespace interlock::clickhouse {
namespace {

[[noreturn]] void ask_to_install(const std::string& name, std::string_view why) {
  throw Error{fmt::format("{}: run `interlock clickhouse sync {} --install`", why, name)};
}

MirrorState required_state(postgres::Connection& postgres, const std::string& name) {
  std::optional<MirrorState> state = MirrorState::load(postgres, name);
  if (state) return std::move(*state);
  const postgres::Result closed = postgres.query(
      "SELECT format('GRANT USAGE ON SCHEMA %s TO %I', relnamespace::regnamespace, current_user) "
      "FROM pg_class WHERE relname = 'interlock_clickhouse_mirrors' AND pg_has_role(relowner, "
      "'USAGE') AND NOT has_schema_privilege(relnamespace, 'USAGE')");
  if (!closed.empty()) throw Error{"the mirrors' tables are out of reach: " + closed[0].text(0)};
  ask_to_install(name, "the mirror is not installed");
}

}  // namespace

InstalledMirror::InstalledMirror(postgres::Connection& connection, const std::string& name,
                                 const SyncOptions& options)
    : postgres{connection},
      capture{postgres, name},
      copies{postgres, name},
      state{required_state(postgres, name)},
      source{SourceTable::read(postgres, options)} {
  std::optional<std::vector<Relation>> watched = capture.watched_relations(source);
  if (!watched) {
    ask_to_install(name,
                   fmt::format("the mirror's trigger on {} is missing, is no longer always "
                               "enabled, or cannot reach its events table, so changes can be lost",
                               source.sql));
  }
  relations = std::move(*watched);
  if (state.key_definition != Capture::key_definition(source)) {
    ask_to_install(name, fmt::format("the primary key of {} has changed", source.sql));
  }
}

Destination InstalledMirror::destination(const Site& site) const {
  const TableName name = TableName::parse(sync_named(site.options, state.sync).table);
  if (!table_exists(site.clickhouse(), name)) {
    ask_to_install(state.sync, "ClickHouse has no table " + name.text());
  }
  Destination found{site.clickhouse(), site.topology(), name, Destination::Repeats::are_harmless};
  if (found.receivers().front().identity != state.target_identity) {
    ask_to_install(state.sync, name.text() + " is not the table that the mirror has filled");
  }
  return found;
}

bool InstalledMirror::needs_whole_copy() const {
  return state.shape != source.shape || !copies.is_valid_for(relations);
}

bool InstalledMirror::is_same_as(const InstalledMirror& later) const {
  return source.shape == later.source.shape && relations == later.relations &&
         state.target_identity == later.state.target_identity;
}

void InstalledMirror::begin_whole_copy() {
  state.shape = source.shape;
  state.sweep_below = capture.next_version();
  state.save(postgres);
  copies.clear();
  copies.add(relations);
  Rejects{postgres, state.sync}.forget_all();
}

void restart_mirror_copy(const Site& site, const std::string& name) {
  const auto postgres = site.postgres();
  SyncTransaction transaction{*postgres};
  Capture{*postgres, name}.lock();
  InstalledMirror{*postgres, name, sync_named(site.options, name)}.begin_whole_copy();
  transaction.commit();
}

void requeue_rejected_keys(const Site& site, const std::string& name) {
  const auto postgres = site.postgres();
  SyncTransaction transaction{*postgres};
  const InstalledMirror mirror{*postgres, name, sync_named(site.options, name)};
  if (!mirror.needs_whole_copy()) {
    Rejects{*postgres, name}.copy_keys_into(mirror.capture.events_table());
  }
  transaction.commit();
}

std::optional<std::string> check_mirror(const Site& site, const std::string& name) {
  const auto postgres = site.postgres();
  const InstalledMirror mirror{*postgres, name, sync_named(site.options, name)};
  const Destination destination = mirror.destination(site);
  missing_columns(destination, mirror.source, mirror.state.column_types);
  return overcounting_warning(destination);
}

MirrorBacklog mirror_backlog(postgres::Connection& postgres, const std::string& name,
                             const SyncOptions& options) {
  const InstalledMirror mirror{postgres, name, options};
  const bool starts_over = mirror.needs_whole_copy();
  std::optional<std::int64_t> rows = mirror.copies.rows_left(mirror.relations, starts_over);
  if (starts_over || mirror.state.sweep_below) rows = rows.value_or(0);
  return {mirror.capture.events_table(), rows};
}

}  // namespace interlock::clickhouse

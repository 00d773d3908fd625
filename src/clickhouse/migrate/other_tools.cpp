#include "clickhouse/migrate/other_tools.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "clickhouse/client/catalog.hpp"
#include "clickhouse/migrate/plan.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

using State = Standing::State;

/// Each table that holds a history, with its tool. The tools let users name their tables.
constexpr std::string_view history_tables = R"(
  SELECT table, multiIf(
      hasAll(groupArray(name) AS names, ['version_id', 'is_applied', 'tstamp']), 'goose',
      hasAll(names, ['version', 'ts', 'applied']) AND count() <= 4, 'dbmate',
      hasAll(names, ['version', 'dirty', 'sequence']) AND count() = 3, 'golang-migrate',
      hasAll(names, ['id', 'applied_at']) AND count() = 2, 'sql-migrate', '') AS tool
  FROM system.columns WHERE database = currentDatabase() GROUP BY table
  HAVING tool != '' OR lower(table) IN ('schema_migrations', '_migrations', 'schema_versions',
      'flyway_schema_history', 'atlas_schema_revisions', 'databasechangelog', 'alembic_version',
      'migrations', 'gorp_migrations')
  ORDER BY table)";

Versions versions_in(const Result& result) {
  Versions versions;
  for (const Row& row : result) {
    if (const auto version = parse_number<std::uint64_t>(row.text(0))) versions.insert(*version);
  }
  return versions;
}

/// Nothing if it has recorded no migration.
std::optional<ForeignHistory> read_history(const Client& node, ForeignHistory found) {
  const std::string table = quote_name(found.table);
  const std::string engine = engine_of(node, {"", found.table});
  if (is_replicated_engine(engine)) catch_up(node, table);
  if (found.tool == "goose") {
    // It begins with a version 0. Going down deletes a row or, in old releases, adds one; if both
    // directions fall into one second, the numbers of rows decide.
    found.applied = versions_in(node.select(
        {fmt::format("SELECT version_id FROM {} WHERE version_id > 0 GROUP BY version_id HAVING "
                     "(maxIf(tstamp, is_applied), countIf(is_applied)) > "
                     "(maxIf(tstamp, NOT is_applied), countIf(NOT is_applied))",
                     table)}));
  } else if (found.tool == "dbmate") {
    // Within one second, only the order of its ReplacingMergeTree's rows tells which is the last.
    const bool is_replacing = engine.ends_with("ReplacingMergeTree");
    found.applied = versions_in(node.select(
        {fmt::format("SELECT version FROM {}{} GROUP BY version HAVING argMax(applied, ts)", table,
                     is_replacing ? " FINAL" : "")}));
  } else if (found.tool == "golang-migrate") {
    // Its version is -1 when none is applied.
    for (const Row& last : node.select({fmt::format(
             "SELECT version, dirty != 0 FROM {} ORDER BY sequence DESC LIMIT 1", table)})) {
      found.newest = parse_number<std::uint64_t>(last.text(0));
      found.is_dirty = last.integer(1) != 0;
    }
  } else if (found.tool == "sql-migrate") {
    // An id is a file's name. Going down deletes the row.
    const Result numbers = node.select({fmt::format(
        "SELECT extract(toString(id), '^[0-9]+') FROM {} WHERE toString(id) ILIKE '%.sql' OR {}",
        table, found.table.ends_with("migrations"))});
    found.applied = versions_in(numbers);
    if (!numbers.empty()) return found;
  } else if (!node.select({fmt::format("SELECT 1 FROM {} LIMIT 1", table)}).empty()) {
    return found;
  }
  return found.newest || !found.applied.empty() ? std::optional{found} : std::nullopt;
}

Versions applied_by(const std::vector<ForeignHistory>& others, const MigrationFolder& folder,
                    const History& history) {
  if (others.empty()) {
    throw Error{"no other tool has recorded a version here; name the last applied one with --to"};
  }
  Versions applied;
  for (const ForeignHistory& other : others) {
    Versions own = other.unrecorded(folder, history);
    if (other.is_dirty && !own.empty()) {
      throw Error{
          fmt::format("golang-migrate left version {} dirty; finish or undo it, and name the last "
                      "whole version "
                      "with --to",
                      other.newest.value_or(0))};
    }
    applied.merge(own);
  }
  if (applied.empty() && history.standings().empty()) {
    throw Error{fmt::format(
        "the table {} does not tell which of these files were applied; name the last one with --to",
        others[0].table)};
  }
  return applied;
}

}  // namespace

Versions ForeignHistory::unrecorded(const MigrationFolder& folder, const History& history) const {
  // Once its newest version has been taken over, an older file can only be a late arrival.
  const bool covers_older = newest && !history.of(*newest).is_applied();
  Versions versions;
  for (const auto& [version, files] : folder) {
    if (history.standings().contains(version)) continue;
    if (applied.contains(version) || (covers_older && version <= newest)) versions.insert(version);
  }
  return versions;
}

std::vector<ForeignHistory> find_foreign_histories(const Client& client, const Topology& topology) {
  std::vector<ForeignHistory> histories;
  for (const Client& node : topology.each_node(client)) {
    for (const Row& row : node.select({std::string{history_tables}})) {
      if (auto found = read_history(node, {.tool = row.text(1), .table = row.text(0)})) {
        histories.push_back(std::move(*found));
      }
    }
  }
  return histories;
}

void require_sight_of_all_tables(const Client& client, const Topology& topology) {
  const std::string tables = quote_name(topology.database) + ".*";
  if (client.select({"CHECK GRANT SHOW COLUMNS ON " + tables})[0].integer(0) == 1) return;
  throw Error{fmt::format(
      "this login could overlook another tool's history of migrations; GRANT SELECT ON {}",
      tables)};
}

void refuse_foreign_histories(const std::vector<ForeignHistory>& others,
                              const MigrationFolder& folder, const History& history) {
  constexpr std::string_view if_unrelated =
      "If that history belongs to other files, run `interlock clickhouse baseline --to 0`";
  for (const ForeignHistory& other : others) {
    const Versions versions = other.unrecorded(folder, history);
    if (versions.empty()) continue;
    throw Error{fmt::format(
        "{} has already applied {}, by its table {}. Run `interlock clickhouse baseline` to take "
        "that history over. {}",
        other.tool, folder.at(*versions.begin()).up.filename().string(), other.table,
        if_unrelated)};
  }
  if (others.empty() || folder.empty() || !history.standings().empty()) return;
  throw Error{fmt::format(
      "the table {} holds another tool's migrations. Run `interlock clickhouse baseline --to "
      "VERSION` with the last file that it has applied. {}",
      others[0].table, if_unrelated)};
}

std::vector<Standing> plan_baseline(const std::vector<ForeignHistory>& others,
                                    const MigrationFolder& folder, const History& history,
                                    std::optional<std::uint64_t> to) {
  const bool adopts_none = to == 0 && !folder.contains(0);
  if (to && !adopts_none) require_version(folder, *to);
  const Versions applied = to ? Versions{} : applied_by(others, folder, history);

  std::vector<Standing> records;
  for (const auto& [version, files] : folder) {
    const bool is_dirty = std::ranges::any_of(others, [&](const ForeignHistory& other) {
      return other.is_dirty && other.newest == version;
    });
    if (to ? version <= *to && !history.of(version).is_applied() : applied.contains(version)) {
      records.push_back({.version = version,
                         .name = files.name,
                         .state = State::applied,
                         .checksum = checksum_of(files.up)});
    } else if ((adopts_none || is_dirty) && !history.standings().contains(version)) {
      // This is the operator's word that the file may run, whatever the other tool says.
      records.push_back({.version = version, .name = files.name, .state = State::pending});
    }
  }
  return records;
}

}  // namespace interlock::clickhouse

#pragma once

// What other migration tools have recorded in the database.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "clickhouse/migrate/history.hpp"
#include "clickhouse/migrate/migration_files.hpp"

namespace interlock::clickhouse {

using Versions = std::set<std::uint64_t>;

/// A table in which another tool has recorded some migration.
struct ForeignHistory {
  /// The files that it has applied, and of which our own history says nothing.
  Versions unrecorded(const MigrationFolder& folder, const History& history) const;

  /// Empty if the table is known only by its name, and cannot be read.
  std::string tool;
  std::string table;
  Versions applied{};
  /// golang-migrate keeps only its newest version, and whether that one failed.
  std::optional<std::uint64_t> newest{};
  bool is_dirty = false;
};

/// Those on any node. It knows the tables of goose, dbmate, golang-migrate and sql-migrate by their
/// columns.
std::vector<ForeignHistory> find_foreign_histories(const Client& client, const Topology& topology);

/// Throws Error if ClickHouse could be hiding such a table from this login.
void require_sight_of_all_tables(const Client& client, const Topology& topology);

/// Throws Error, naming `baseline`, if a migration that another tool has applied could run again.
void refuse_foreign_histories(const std::vector<ForeignHistory>& others,
                              const MigrationFolder& folder, const History& history);

/// What `baseline` records: up to the version `to`, or else what the other tools have applied.
/// Throws Error if they cannot tell.
std::vector<Standing> plan_baseline(const std::vector<ForeignHistory>& others,
                                    const MigrationFolder& folder, const History& history,
                                    std::optional<std::uint64_t> to);

}  // namespace interlock::clickhouse

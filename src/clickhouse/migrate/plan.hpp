#pragma once

// Which migrations to run, from the files and the history alone.

#include <vector>

#include <interlock/clickhouse.hpp>

#include "clickhouse/migrate/history.hpp"
#include "clickhouse/migrate/migration_files.hpp"
#include "clickhouse/migrate/script.hpp"

namespace interlock::clickhouse {

struct Step {
  MigrationRun describe() const;

  /// Its `done` holds the statements to skip.
  Standing standing;
  Script script;
};

/// These throw Error, with the way out, if the files and the history do not agree.
std::vector<Step> plan_migration(const MigrationFolder&, const History&, const MigrateOptions&);
std::vector<Step> plan_rollback(const MigrationFolder&, const History&, const MigrateOptions&);

/// The applied migrations whose files have been edited, each with its new checksum.
std::vector<Standing> changed_migrations(const MigrationFolder&, const History&);

/// Throws Error unless it has a file.
void require_version(const MigrationFolder& folder, std::uint64_t version);

/// The name of its file for its direction, or its version and name if the folder has none.
std::string file_name_of(const MigrationFolder& folder, const Standing& standing);

/// What an operator can do about a half-applied migration.
std::string ways_forward(const Standing& standing);

}  // namespace interlock::clickhouse

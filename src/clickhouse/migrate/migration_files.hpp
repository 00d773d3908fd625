#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "clickhouse/client/sql.hpp"

namespace interlock::clickhouse {

/// One direction of a migration.
struct Script {
  /// Throws Error, with the file's name, if it cannot be read or split.
  static Script read(const std::filesystem::path& file);

  std::string file_name;
  std::vector<Statement> statements;
  /// Of all its statements.
  std::string checksum;
};

struct MigrationFiles {
  std::string name;
  std::filesystem::path up;
  std::optional<std::filesystem::path> down;
};

using MigrationFolder = std::map<std::uint64_t, MigrationFiles>;

/// Throws Error for a repeated version, and for an SQL file that would otherwise never run.
MigrationFolder list_migrations(const std::filesystem::path& folder);

/// Writes an empty up and down file, and returns their paths.
std::vector<std::string> create_migration(const std::filesystem::path& folder,
                                          std::string_view name);

}  // namespace interlock::clickhouse

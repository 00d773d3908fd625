#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clickhouse/migrate/sections.hpp"

namespace interlock::clickhouse {

struct MigrationFiles {
  /// Without a file of its own, going down is a section of `up`.
  const std::filesystem::path& of(Direction direction) const {
    return direction == Direction::down && down ? *down : up;
  }

  std::string name;
  std::filesystem::path up;
  std::optional<std::filesystem::path> down;
};

using MigrationFolder = std::map<std::uint64_t, MigrationFiles>;

/// Throws Error for a repeated version, and for an SQL file that would otherwise never run.
MigrationFolder list_migrations(const std::filesystem::path& folder);

/// That of `.up.sql` or `.down.sql`.
std::optional<Direction> direction_in_name(const std::filesystem::path& file);
/// goose also has migrations in Go.
bool is_go_code(const std::filesystem::path& file);

/// Writes an empty migration in the style of the newest one, and returns its paths.
std::vector<std::string> create_migration(const std::filesystem::path& folder,
                                          std::string_view name);

}  // namespace interlock::clickhouse

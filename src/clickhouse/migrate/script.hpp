#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "clickhouse/client/sql.hpp"
#include "clickhouse/migrate/sections.hpp"

namespace interlock::clickhouse {

/// One direction of a migration, ready to run.
struct Script {
  /// Throws Error, with the file's name, if it cannot be read, split or run as it is written.
  static Script read(const std::filesystem::path& file, Direction direction);

  /// The statement with its environment variables filled in. It may hold secrets.
  const std::string& sql_to_send(std::size_t index) const;

  std::string file_name;
  /// As they are written.
  std::vector<Statement> statements{};
  /// Of all its statements.
  std::string checksum{};
  /// By index, for the statements that name variables.
  std::map<std::size_t, std::string> substituted{};
};

/// That of the file's statements for going up, even if they could not be run here.
std::string checksum_of(const std::filesystem::path& file);
/// Whether the file is as it was when this checksum was recorded.
bool is_unchanged(const std::filesystem::path& file, const std::string& checksum);

}  // namespace interlock::clickhouse

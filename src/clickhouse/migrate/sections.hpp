#pragma once

// The comment lines with which goose, dbmate and sql-migrate divide a file.

#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace interlock::clickhouse {

enum class Direction { up, down };

struct Section {
  /// The other lines of the file are empty, so that line numbers hold.
  std::string sql;
  /// Those after goose's ENVSUB ON.
  std::set<int> lines_with_variables;
};

/// `named` is the direction in the file's name, which holds until the first marker. Throws Error
/// if there is no such section, and for markers that their own tool would refuse.
Section read_section(std::string_view text, std::optional<Direction> named, Direction wanted);

/// A file with the same kind of markers as `text`, and no statements. Nothing if it has none.
std::optional<std::string> empty_sections_like(std::string_view text);

}  // namespace interlock::clickhouse

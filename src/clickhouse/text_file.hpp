#pragma once

#include <filesystem>
#include <string>

namespace interlock::clickhouse {

/// A UTF-8 file of up to 16 MB, with every line ending as `\n`. Throws Error for any other.
std::string read_sql_file(const std::filesystem::path& file);

}  // namespace interlock::clickhouse

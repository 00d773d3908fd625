#pragma once

#include <string>
#include <vector>

#include <interlock/command.hpp>

namespace interlock::cli {

/// A line for each field.
std::vector<std::string> record_lines(const Record& record);
/// Headings, and a line for each row. A column that is blank in every row is left out.
std::vector<std::string> table_lines(const std::vector<Record>& rows);

}  // namespace interlock::cli

#include "cli/table.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "support/text.hpp"

namespace interlock::cli {
namespace {

using Cells = std::vector<std::string>;

std::vector<std::string> aligned(const std::vector<Cells>& rows) {
  std::vector<std::size_t> widths;
  for (const Cells& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::vector<std::string> lines;
  lines.reserve(rows.size());
  for (const Cells& row : rows) {
    std::string& line = lines.emplace_back();
    for (std::size_t column = 0; column < row.size(); ++column) {
      const bool last = column + 1 == row.size();
      line += last ? row[column] : fmt::format("{:{}}  ", row[column], widths[column]);
    }
  }
  return lines;
}

/// JSON names carry their unit, as in the logs. In text the value does.
std::string label(std::string name) {
  if (name.ends_with("_s")) name.resize(name.size() - 2);
  return printable(name);
}

}  // namespace

std::vector<std::string> record_lines(const Record& record) {
  std::vector<Cells> rows;
  for (const auto& [name, value] : record) rows.push_back({label(name), value.text()});
  return aligned(rows);
}

std::vector<std::string> table_lines(const std::vector<Record>& rows) {
  if (rows.empty()) return {};
  std::vector<Cells> cells(rows.size() + 1);
  for (std::size_t column = 0; column < rows.front().size(); ++column) {
    const auto is_blank = [&](const Record& row) { return row.at(column).second.text() == "-"; };
    if (std::ranges::all_of(rows, is_blank)) continue;
    std::string& heading = cells[0].emplace_back(label(rows.front()[column].first));
    for (char& letter : heading) letter = static_cast<char>(std::toupper(letter));
    for (std::size_t row = 0; row < rows.size(); ++row) {
      cells[row + 1].push_back(rows[row][column].second.text());
    }
  }
  return aligned(cells);
}

}  // namespace interlock::cli

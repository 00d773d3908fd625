#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace interlock::cli {

struct TerminalSize {
  std::size_t columns;
  std::size_t rows;
};

/// No value unless the descriptor is a terminal that can be redrawn.
std::optional<TerminalSize> terminal_size(int descriptor);

/// One line of printable text, cut to take no more than `columns`.
std::string fitted(std::string_view line, std::size_t columns);

/// A paragraph that begins in column `indent`, broken at spaces so that it ends before `columns`.
std::string wrapped(std::string_view text, std::size_t indent, std::size_t columns);

/// The one line of progress on standard error's terminal. Erase it before printing anything else.
void draw_progress(std::string_view line);
void erase_progress();

}  // namespace interlock::cli

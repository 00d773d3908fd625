#include "cli/terminal.hpp"

#include <algorithm>
#include <atomic>
#include <iostream>

#include <sys/ioctl.h>

#include "support/host.hpp"
#include "support/text.hpp"

namespace interlock::cli {
namespace {

std::atomic<bool> shows_progress = false;

}  // namespace

std::optional<TerminalSize> terminal_size(int descriptor) {
  winsize size{};
  if (::ioctl(descriptor, TIOCGWINSZ, &size) != 0 || environment_variable("TERM") == "dumb") {
    return std::nullopt;
  }
  // A serial line or a fresh pseudo-terminal does not know its size.
  if (size.ws_col == 0 || size.ws_row == 0) return TerminalSize{80, 24};
  return TerminalSize{size.ws_col, size.ws_row};
}

std::string fitted(std::string_view line, std::size_t columns) {
  if (columns == 0 || first_characters(line, columns) == line) {
    return std::string{first_characters(line, columns)};
  }
  return std::string{first_characters(line, columns - 1)} + '~';
}

std::string wrapped(std::string_view text, std::size_t indent, std::size_t columns) {
  constexpr std::size_t narrowest = 20;
  const std::size_t width = std::max(columns, indent + narrowest) - indent;
  std::string lines;
  while (text.size() > width) {
    const std::size_t space = std::min(text.rfind(' ', width), text.find(' ', width));
    if (space == std::string_view::npos) break;
    lines.append(text.substr(0, space)).append(1, '\n').append(indent, ' ');
    text.remove_prefix(space + 1);
  }
  return lines.append(text);
}

void draw_progress(std::string_view line) {
  shows_progress = true;
  // The cursor waits at the start of the line, where other output belongs.
  std::cerr << std::string{line} + "\x1b[K\r";
}

void erase_progress() {
  if (shows_progress.exchange(false)) std::cerr << "\x1b[K";
}

}  // namespace interlock::cli

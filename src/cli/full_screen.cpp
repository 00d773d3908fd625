#include "cli/full_screen.hpp"

#include <iostream>

#include <unistd.h>

namespace interlock::cli {

// The codes switch to the alternate screen, hide the cursor and stop lines from wrapping.
FullScreen::FullScreen() {
  std::cout << "\x1b[?1049h\x1b[?25l\x1b[?7l" << std::flush;
  termios mode{};
  // From the background, changing the mode would suspend the process.
  if (::tcgetpgrp(STDIN_FILENO) != ::getpgrp() || ::tcgetattr(STDIN_FILENO, &mode) != 0) return;
  earlier_ = mode;
  mode.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  mode.c_cc[VMIN] = 1;
  // Ctrl-Z would hand the shell a terminal in this state.
  mode.c_cc[VSUSP] = _POSIX_VDISABLE;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &mode);
}

FullScreen::~FullScreen() {
  if (earlier_) ::tcsetattr(STDIN_FILENO, TCSANOW, &*earlier_);
  std::cout << "\x1b[?7h\x1b[?25h\x1b[?1049l" << std::flush;
}

void FullScreen::draw(const std::vector<std::string>& lines) {
  // Erasing line by line, where clearing the screen would flicker.
  std::string frame = "\x1b[H";
  for (const std::string& line : lines)
    frame += (&line == lines.data() ? "\x1b[K" : "\n\x1b[K") + line;
  std::cout << frame << "\x1b[J" << std::flush;
}

int FullScreen::keyboard() const {
  return earlier_ ? STDIN_FILENO : -1;
}

std::optional<char> FullScreen::read_key() const {
  char key = 0;
  return ::read(keyboard(), &key, 1) == 1 ? std::optional{key} : std::nullopt;
}

}  // namespace interlock::cli

#pragma once

#include <optional>
#include <string>
#include <vector>

#include <termios.h>

namespace interlock::cli {

/// Has the terminal on standard output to itself, and leaves it as it was.
class FullScreen {
 public:
  FullScreen();
  ~FullScreen();
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;

  /// The lines must fit.
  static void draw(const std::vector<std::string>& lines);

  /// Readable as soon as a key is pressed. Negative if keys cannot be read.
  int keyboard() const;
  /// Call it once the keyboard is readable. No value if the terminal has gone.
  std::optional<char> read_key() const;

 private:
  std::optional<termios> earlier_;
};

}  // namespace interlock::cli

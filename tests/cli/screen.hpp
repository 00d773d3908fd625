#pragma once

#include <optional>
#include <string>

#include <fmt/format.h>

#include "cli/console.hpp"

namespace interlock::test {

/// A program in a real terminal: a private tmux, which ends with the test.
class Screen {
 public:
  /// The program has the console's folder and environment, and `interlock` in its PATH.
  Screen(const Console& console, const Words& argv, int columns = 120, int rows = 30)
      : options_{console.command({})} {
    options_.environment.insert(
        {{"HOME", home_.path()},
         {"LANG", "C.UTF-8"},
         {"PATH", fmt::format("{}:{}", INTERLOCK_BINARY_DIR, std::getenv("PATH"))}});
    // In the foreground, because a daemon would end with the command that started it.
    server_.emplace(command(
        {"-D", "-f", home_.write("tmux.conf", "set -g remain-on-exit on\nset -g status off\n")}));
    EXPECT_TRUE(
        eventually([&] { return Program{command({"-N", "list-sessions"})}.wait().success(); }));
    Words words{"new-session",        "-d", "-x", std::to_string(columns), "-y",
                std::to_string(rows), "env"};
    words.insert(words.end(), argv.begin(), argv.end());
    tmux(words);
  }

  std::string text() const { return tmux({"capture-pane", "-p"}); }
  bool shows(std::string_view part) const { return text().find(part) != std::string::npos; }
  bool has_ended() const { return tmux({"display", "-p", "#{pane_dead}"}) == "1\n"; }
  void type(const std::string& keys) const { tmux({"send-keys", "-l", "--", keys}); }
  void resize(int columns, int rows) const {
    tmux({"resize-window", "-x", std::to_string(columns), "-y", std::to_string(rows)});
  }

 private:
  ChildOptions command(const Words& words) const {
    ChildOptions options = options_;
    options.argv = {"tmux", "-S", home_ / "tmux.sock"};
    options.argv.insert(options.argv.end(), words.begin(), words.end());
    return options;
  }
  std::string tmux(const Words& words) const { return output_of(command(words)); }

  Folder home_;
  ChildOptions options_;
  std::optional<Program> server_;
};

}  // namespace interlock::test

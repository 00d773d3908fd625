#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/child_process.hpp"
#include "support/folder.hpp"

namespace interlock::test {

/// A running program whose output is kept. It is killed at the end of the test.
class Program {
 public:
  explicit Program(ChildOptions options, std::string_view input = "");

  std::string output() const { return files_.read("output"); }
  std::string errors() const { return files_.read("errors"); }
  bool printed(std::string_view text) const { return output().find(text) != std::string::npos; }

  pid_t pid() const { return child_->pid(); }
  /// To the program alone, not to its children.
  void signal(int number) const;
  bool running() { return !child_->wait_until(steady_now()); }
  /// Throws if it does not end.
  ExitStatus wait();

 private:
  Folder files_;
  std::optional<ChildProcess> child_;
};

/// Runs a program to its end and returns what it printed. Throws if it fails.
std::string output_of(ChildOptions options, std::string_view input = "");

}  // namespace interlock::test

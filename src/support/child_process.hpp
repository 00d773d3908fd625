#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "support/file_descriptor.hpp"
#include "support/time.hpp"

namespace interlock {

struct ChildOptions {
  /// The program is looked up in PATH. No shell sees these words.
  std::vector<std::string> argv;
  /// Added to this process's environment.
  std::map<std::string, std::string> environment{};
  std::optional<std::filesystem::path> directory{};
  /// Descriptors for the child's standard streams. Unset ones are inherited.
  std::optional<int> input{};
  std::optional<int> output{};
  std::optional<int> error{};
};

struct ExitStatus {
  /// Unset if a signal ended the process.
  std::optional<int> code;
  int signal = 0;

  bool success() const { return code == 0; }
  /// "exited with status 3" or "was killed by SIGSEGV".
  std::string describe() const;
};

/// A program in a process group of its own. The whole group is killed when this object is
/// destroyed, and when this process dies, even by SIGKILL.
class ChildProcess {
 public:
  /// Throws Error if the program cannot be started.
  explicit ChildProcess(const ChildOptions& options);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  pid_t pid() const { return pid_; }
  /// Readable once the program has ended.
  int exit_descriptor() const { return exit_.get(); }

  /// Sends a signal to the program and to whatever it started. Thread-safe.
  void signal(int number) const;
  ExitStatus wait();
  /// No value if it is still running at the deadline.
  std::optional<ExitStatus> wait_until(SteadyTime deadline);

 private:
  void end_group();

  FileDescriptor lifeline_;
  pid_t guardian_ = 0;
  pid_t pid_ = 0;
  FileDescriptor exit_;
  std::optional<ExitStatus> status_;
};

}  // namespace interlock

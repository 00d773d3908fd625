#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "support/file_descriptor.hpp"
#include "support/time.hpp"

namespace interlock {

namespace subreaper {
class Handle;
}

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
  /// Whether it ended only after it was told to: by `stop`, by SIGKILL through `signal`, or by a
  /// SIGTERM to every process of the service.
  bool was_stopped = false;

  bool success() const { return code == 0; }
  /// "exited with status 3" or "was killed by SIGSEGV".
  std::string describe() const;
};

/// A program and all its descendants, whichever process group or session they move to. They are
/// killed when this object is destroyed, and when this process dies, even by SIGKILL.
///
/// A small process of its own, the subreaper, is the program's parent and does this work.
class ChildProcess {
 public:
  /// Throws std::system_error if descriptors, processes or memory have run out, and Error if the
  /// program cannot be started for another reason.
  explicit ChildProcess(const ChildOptions& options);
  /// Returns once every descendant is gone.
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  pid_t pid() const { return pid_; }
  /// Readable once the program has ended. After `wait`, readable once its descendants have too.
  int exit_descriptor() const;

  /// Sends a signal to the program and its descendants. Thread-safe; does not wait.
  void signal(int number) const;
  /// Sends them SIGTERM now, and SIGKILL later. Thread-safe; does not wait.
  void stop(Duration kill_after) const;
  /// Waits for the program alone.
  ExitStatus wait();
  /// No value if it is still running at the deadline.
  std::optional<ExitStatus> wait_until(SteadyTime deadline);

 private:
  std::unique_ptr<subreaper::Handle> subreaper_;
  pid_t pid_ = 0;
  std::optional<ExitStatus> status_;
};

}  // namespace interlock

#pragma once

#include <memory>

#include <sys/types.h>

#include "support/file_descriptor.hpp"

namespace interlock::subreaper {

/// A subreaper's process, as its owner holds it. It serves one program after another, because
/// starting it costs as much as a short command does.
class Handle {
 public:
  /// Starts one. Throws as ChildProcess does.
  Handle();
  /// Returns once it has ended, and its descendants with it.
  ~Handle();
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  int channel() const { return channel_.get(); }

 private:
  FileDescriptor channel_;
  pid_t pid_ = 0;
};

/// Null if none is idle. It may have been killed meanwhile.
std::unique_ptr<Handle> take_idle();
/// For one that has no descendants. It ends at once if many are idle, and else with this process.
void keep_idle(std::unique_ptr<Handle> handle);

}  // namespace interlock::subreaper

#pragma once

#include <string>
#include <string_view>

#include "support/file_descriptor.hpp"

namespace interlock {

/// Shows other processes on this host that this one lives: the kernel removes an abstract socket
/// with its process, however that ends. A process id would not do, since containers reuse them.
class ProcessSocket {
 public:
  explicit ProcessSocket(std::string_view name);

  /// Equal for processes that can see each other's socket. Empty if this one has none.
  const std::string& scope() const { return scope_; }
  /// True only if the kernel says that nobody in this scope has the name.
  static bool is_gone(std::string_view name);

 private:
  FileDescriptor socket_;
  std::string scope_;
};

}  // namespace interlock

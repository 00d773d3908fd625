#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>

#include "support/file_descriptor.hpp"

namespace interlock {

/// Descriptors, processes or memory have run out, which waiting may cure.
class Shortage : public std::system_error {
 public:
  using std::system_error::system_error;
};

/// Throws Shortage if that is what `error` says, and Error for any other.
[[noreturn]] void throw_system_failure(int error, const std::string& what);

/// Raises this process's soft limit of open descriptors to its hard limit.
void raise_descriptor_limit();
/// The soft limit before that. Children get it back, because `select` fails past 1,024.
std::uint64_t original_descriptor_limit();

// Descriptors for child processes. The last third of the limit is left for the process's own
// connections: where only those are free, these fail as if none were.

struct DescriptorPair {
  FileDescriptor first;
  FileDescriptor second;
};

/// The first is the end to read from.
DescriptorPair spare_pipe();
DescriptorPair spare_socket_pair();
/// A file in memory, positioned at its start.
FileDescriptor spare_memory_file(const char* name, std::string_view contents, unsigned flags = 0);

}  // namespace interlock

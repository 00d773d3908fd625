#pragma once

#include <cstdint>

#include "support/file_descriptor.hpp"

namespace interlock::test {

/// A loopback port that no other test is given while this object lives. A server can still bind
/// it, and bind it again after a restart, because neither side listens and both allow reuse.
class ReservedPort {
 public:
  ReservedPort();
  std::uint16_t number() const { return number_; }
  int descriptor() const { return socket_.get(); }

 private:
  FileDescriptor socket_;
  std::uint16_t number_ = 0;
};

/// Empty if nothing listens on that loopback port.
FileDescriptor connect_to_loopback(std::uint16_t port);

}  // namespace interlock::test

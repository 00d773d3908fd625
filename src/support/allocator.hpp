#pragma once

#include <cstddef>

namespace interlock {

inline constexpr std::size_t large_block_bytes = std::size_t{256} << 10;

/// Has `free` give large blocks back to the system from now on. By default glibc keeps them, for
/// each thread apart, so that a burst of large jobs would leave the process several times as large
/// as they ever needed. Each such block then costs page faults, so call it only once there are any.
void stop_keeping_large_blocks();

}  // namespace interlock

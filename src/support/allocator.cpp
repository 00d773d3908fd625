#include "support/allocator.hpp"

#include <mutex>

#include <malloc.h>

namespace interlock {

void stop_keeping_large_blocks() {
  static std::once_flag once;
  std::call_once(once, [] {
    ::mallopt(M_MMAP_THRESHOLD, static_cast<int>(large_block_bytes));
    ::mallopt(M_TRIM_THRESHOLD, static_cast<int>(4 * large_block_bytes));
  });
}

}  // namespace interlock

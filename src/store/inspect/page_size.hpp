#pragma once

#include <cstdint>

namespace interlock::store {

/// What one step may handle so that Redis is busy for about a millisecond. A page ends with the job
/// that passes `most_bytes`. lua/shared/page.lua has the same numbers.
struct PageSize {
  static constexpr std::int64_t most_jobs = 250;
  static constexpr std::int64_t most_bytes = std::int64_t{256} * 1024;
  /// For the pages of many keys together.
  static constexpr std::int64_t most_shared_bytes = 16 * most_bytes;
};

}  // namespace interlock::store

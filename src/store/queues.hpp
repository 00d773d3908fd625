#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "store/store.hpp"

namespace interlock::store {

struct QueueState {
  std::string name;
  std::int64_t size = 0;
  /// How long its oldest job has waited.
  Duration latency{};
};

/// The queues that anything has been pushed to, sorted.
std::vector<std::string> queue_names(Store& store);

std::vector<QueueState> read_queues(Store& store, std::span<const std::string> names);

/// Throws ConfigError if this Redis is too old, or may evict jobs to free memory. A Redis that
/// does not tell passes.
void require_safe_redis(Store& store);

}  // namespace interlock::store

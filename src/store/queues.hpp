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

/// Waits in Redis until a queue holds a job, whoever pushes it, and takes nothing from it.
class Doorbell {
 public:
  Doorbell(Store& store, std::string_view queue) : store_{&store}, key_{store.keys.queue(queue)} {}

  /// Starts to wait, unless it already does. Throws if Redis cannot be reached.
  void arm();
  /// Readable when it rings; negative while it is not armed.
  int descriptor() const { return armed_ ? connection_->descriptor() : -1; }
  /// Call it once the descriptor is readable. Returns false if the wait failed instead.
  bool answer();

 private:
  Store* store_;
  std::string key_;
  std::unique_ptr<redis::Connection> connection_;
  bool armed_ = false;
};

/// Throws ConfigError if this Redis is too old, or may evict jobs to free memory. A Redis that
/// does not tell passes.
void require_safe_redis(Store& store);

}  // namespace interlock::store

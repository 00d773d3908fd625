#pragma once

#include <map>

#include "server/fetch/served_partitions.hpp"
#include "store/inflight/crashes.hpp"

namespace interlock::server {

/// Keeps Redis told which jobs have started in this process, for whoever recovers them after its
/// death. Not thread-safe.
struct StateRecorder {
  /// Returns how long it can rest.
  Duration operator()(const store::Partitions& partitions);

  const std::string& identity;
  const std::string& host;
  SharedCore& core;
  const ServedPartitions& served;
  /// Each with the `in_touch_since` of that time.
  std::map<const store::Partition*, std::pair<store::OwnerState, SteadyTime>> recorded{};
};

}  // namespace interlock::server

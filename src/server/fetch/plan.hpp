#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "server/fetch/partition_state.hpp"

namespace interlock::server {

/// One round trip with one partition, as the local queue wants it.
struct Plan {
  bool is_empty() const {
    return report.empty() && keys.empty() && !trial && grants.empty() && parked_queues.empty() &&
           fetch == 0;
  }

  PartitionState* partition;
  /// Tells whether a heartbeat was lost between asking and hearing.
  std::uint64_t epoch;
  Report report{};
  std::vector<job::DeduplicationKey> keys{};
  std::optional<store::Trial> trial{};
  std::vector<store::ParkedQueueRequest> grants{};
  std::vector<store::ParkedQueueRequest> parked_queues{};
  std::size_t fetch = 0;
};

/// All that the local queue wants of the fetcher now.
struct Agenda {
  std::vector<Plan> plans{};
  std::uint64_t epoch = 0;
  /// Whether a job in a queue would be welcome.
  bool has_room = false;
  /// If there are no plans, when to ask again.
  SteadyTime next_event = SteadyTime::max();
};

}  // namespace interlock::server

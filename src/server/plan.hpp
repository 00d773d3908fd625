#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "server/source.hpp"

namespace interlock::server {

/// One round trip with one partition, as the floor wants it.
struct Plan {
  bool is_empty() const {
    return report.empty() && keys.empty() && !trial && grants.empty() && lots.empty() && fetch == 0;
  }

  Source* source;
  /// Tells whether a heartbeat was lost between asking and hearing.
  std::uint64_t life;
  Report report{};
  std::vector<job::DeduplicationKey> keys{};
  std::optional<store::Trial> trial{};
  std::vector<store::LotRequest> grants{};
  std::vector<store::LotRequest> lots{};
  std::size_t fetch = 0;
};

/// All that the floor wants of the dispatcher now.
struct Agenda {
  std::vector<Plan> plans{};
  std::uint64_t life = 0;
  /// Whether a job in a queue would be welcome.
  bool has_room = false;
  /// If there are no plans, when to ask again.
  SteadyTime next_event = SteadyTime::max();
};

}  // namespace interlock::server

#pragma once

// The whole of `resume`.

#include <cstdint>
#include <optional>
#include <vector>

#include "admin/controls.hpp"

namespace interlock::admin {

struct Resumption {
  /// Those of `drop`, `defer` and `pause` that were set.
  std::vector<Control::Kind> cleared;
  std::int64_t parked;
  Rollout rollout{};
  /// The deferred jobs that are now due, and how fast they come. Without a rate, at once.
  std::int64_t brought_forward = 0;
  std::optional<Rate> rate{};
};

/// Changes nothing, and so knows only what would be cleared and how many jobs are parked.
Resumption preview_resumption(Store& store, const Target& target);

/// Clears the switches and the pause, waits for the servers, and brings deferred jobs forward: at
/// `pace`, or without one at the configuration's `release_rate`.
Resumption resume_jobs(Store& store, const Author& author, const Target& target,
                       const std::optional<Pace>& pace, const std::optional<Rate>& release_rate);

}  // namespace interlock::admin

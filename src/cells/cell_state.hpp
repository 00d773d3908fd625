#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include <interlock/cells.hpp>

#include "cells/claim.hpp"
#include "postgres/schema.hpp"
#include "support/access.hpp"

namespace interlock::cells {

inline constexpr std::string_view claims_flag = "cells_claims";
inline constexpr Duration patient_timeout = std::chrono::seconds{10};

/// What the copies of a Cell share. Each member is constant or thread-safe.
struct CellState {
  /// Throws ConfigError.
  CellState(CellOptions cell_options, std::shared_ptr<const Topology> for_saves,
            std::shared_ptr<const Topology> for_jobs);

  /// Throws Error if there is none.
  std::vector<const Claimable*> claimables_of(std::string_view model) const;
  const Claimable& claimable(std::string_view model, std::string_view column) const;
  bool is_enabled(const Flags* flags) const;

  const CellOptions options;
  /// The same service, with the deadlines of a save and of background work.
  const std::shared_ptr<const Topology> quick;
  const std::shared_ptr<const Topology> patient;
  const postgres::Pool pool;
  /// For settling a lease while holding a connection of `pool`.
  const postgres::Pool side_pool;
};

inline const CellState& state_of(const Cell& cell) {
  return detail::Access::state_of(cell);
}

const postgres::Schema& claims_schema();

}  // namespace interlock::cells

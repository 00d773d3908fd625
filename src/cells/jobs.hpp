#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/worker.hpp>

#include "cells/convergence.hpp"

namespace interlock::cells {

class Batcher;

inline constexpr std::size_t entries_in_a_job = 500;

/// Brings the claims of some rows up to date, after their transaction has committed.
struct BulkClaimsWorker {
  static constexpr std::string_view name = "Cells::BulkClaimsWorker";
  static constexpr int retries = 5;
  /// `create_record_ids` and `destroy_metadata`.
  using Payload = std::map<std::string, std::vector<RawJson>>;

  Outcome perform(Context& job, const std::string& model, const std::string& attribute,
                  const Payload& payload) const;

  const CellState& cell;
  Batcher& batcher;
};

/// The job for one row, which had these claims before.
Job job_for_row(const CellState& cell, const Claimable& claimable, const Source& row,
                const std::vector<Claim>& former);

}  // namespace interlock::cells

#pragma once

// Comparing all of a cell's rows with its claims, a page at a time.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "cells/release_guard.hpp"

namespace interlock::cells {

struct Discrepancy {
  enum class Kind {
    /// A row holds the value, and nobody has claimed it.
    missing,
    /// This cell has claimed it, and no row holds it.
    orphaned,
    /// A row holds it and cannot have it.
    conflicting,
    /// The claim names another row or subject, or its lease is overdue.
    outdated,
  };

  Kind kind;
  Bucket bucket;
  std::string detail;
};

std::string_view to_string(Discrepancy::Kind kind);

/// Hears how many more rows have been compared.
using RowTally = std::function<void(std::int64_t)>;

/// Changes nothing. Returns how many rows it has checked.
std::int64_t verify(const CellState& cell, const std::function<void(const Discrepancy&)>& report,
                    const RowTally& tally = {});

struct Reconciled {
  std::int64_t rows = 0;
  std::int64_t claimed = 0;
  std::int64_t released = 0;
  std::int64_t conflicts = 0;
  bool resumed = false;
};

/// Repairs what `verify` would report, going on from where an unfinished run stopped. It calls
/// `after_page` each time that it has saved its position.
Reconciled reconcile(const CellState& cell, ReleaseGuard& guard,
                     const std::function<void(const Converged&)>& after_page,
                     const RowTally& tally = {});
/// Makes the next run start from the beginning.
void forget_position(const CellState& cell);

std::int64_t count_conflicts(postgres::Connection& database);
/// Tries again to claim the values that have been in conflict the longest without a try.
void retry_conflicts(const CellState& cell);

}  // namespace interlock::cells

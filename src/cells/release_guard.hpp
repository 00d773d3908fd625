#pragma once

// A repair believes the database. If that is empty, restored from an old backup or another cell's,
// the repair would release claims that rows still need, and other cells could take their values.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "cells/convergence.hpp"

namespace interlock::cells {

/// A repair would have released a large share of the claims, and nobody has confirmed that.
class ReleaseStopped : public Error {
 public:
  using Error::Error;
};

/// Stands before each change of one repair, and counts what that would release in all.
class ReleaseGuard {
 public:
  /// Hears what a large release would take. It returns to let that go ahead, and otherwise throws.
  using Confirmation = std::function<void(const std::string& release)>;

  /// Without `confirm`, a large release throws ReleaseStopped.
  explicit ReleaseGuard(const CellState& cell, Confirmation confirm = {})
      : cell_{cell}, confirm_{std::move(confirm)} {}

  /// Before the first change it compares all claims with the rows, and again whenever there is more
  /// to release than it has found. A stop is recorded in the database.
  void check(const DirtyValues& dirty_values = {});

  /// Hears of each page of those comparisons, and may throw to end them.
  std::function<void()> after_page = [] {};

 private:
  void survey();

  const CellState& cell_;
  Confirmation confirm_;
  /// How many more claims may be released without another comparison.
  std::optional<std::int64_t> allowance_;
};

/// What the last repair would have released, if it was stopped.
std::optional<std::string> stopped_release(postgres::Connection& database);

}  // namespace interlock::cells

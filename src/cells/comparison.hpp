#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cells/convergence.hpp"

namespace interlock::cells {

/// Walks a table and its claims side by side, by source id. It takes no locks, so what differs is
/// only a dirty value.
class Comparison {
 public:
  Comparison(const CellState& cell, const Claimable& claimable, std::string after = "")
      : cell_{cell}, claimable_{claimable}, position_{std::move(after)} {}

  bool done() const { return done_; }
  const std::string& position() const { return position_; }

  DirtyValues next_page();
  /// Of that page: how many rows it had, and what the service has for it.
  std::int64_t rows() const { return rows_; }
  const std::vector<ClaimRecord>& records() const { return records_; }

 private:
  const CellState& cell_;
  const Claimable& claimable_;
  std::string position_;
  std::int64_t rows_ = 0;
  std::vector<ClaimRecord> records_;
  bool done_ = false;
};

}  // namespace interlock::cells

#pragma once

// The one way in which a cell changes its claims. A caller says only which values may have changed.
// Under a lock on each of them, the rows that hold them now decide what is created or destroyed, so
// a caller that is late, repeated or out of order can do no harm.

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "cells/cell_state.hpp"

namespace interlock::cells {

/// What is known of a value that may have changed.
struct DirtyValue {
  /// Rows that have held it. If no row holds it now, the claim of any of these is destroyed.
  std::set<Source> former_holders{};
  /// Whether the transaction must fail if the value cannot be claimed.
  bool required = false;
};
using DirtyValues = std::map<Bucket, DirtyValue>;

struct Converged {
  /// Values that are now claimed, and values that now are not.
  std::int64_t claimed = 0;
  std::int64_t released = 0;
  /// Values that a row holds and cannot claim, with the reason. They are recorded too.
  std::map<Bucket, std::string> conflicts;
  /// False if the service has not heard of the commit. Recovery will tell it.
  bool settled = true;
};

/// Takes leases on the changes, commits the transaction, and commits the leases. Throws Taken for a
/// required value; after any exception, the caller rolls the transaction back.
Converged commit_with_claims(const CellState& cell, const Topology& topology,
                             postgres::Connection& database, postgres::Transaction& transaction,
                             const DirtyValues& dirty_values);

/// In a transaction of its own.
Converged converge(const CellState& cell, const DirtyValues& dirty_values);

/// Why a value cannot be claimed by all of `holders`.
std::string describe_rivals(const std::vector<Claim>& holders);

}  // namespace interlock::cells

#pragma once

// The cell's record of which leases its transactions committed.

#include <string>
#include <vector>

#include "cells/release_guard.hpp"

namespace interlock::cells {

/// In the leases' own transaction. Throws Error if one of them has been given up on.
void record_committed(postgres::Connection& database, const std::vector<std::string>& leases);

/// After the service has committed the lease.
void forget_committed(postgres::Connection& database, const std::string& lease);

/// Commits the lease if its transaction has committed. Otherwise makes sure that it never will,
/// and rolls the lease back.
void settle(const CellState& cell, const Topology& topology, const std::string& lease);

/// Settles what crashes have left open, and returns how many leases that was. The wrong
/// database has no outcome on any lease, so the guard is asked before giving up on one.
std::int64_t recover_leases(const CellState& cell, ReleaseGuard& guard);

}  // namespace interlock::cells

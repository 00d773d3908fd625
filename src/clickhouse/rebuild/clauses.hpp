#pragma once

#include "clickhouse/rebuild/query_tree.hpp"

namespace interlock::clickhouse::rebuild {

/// Throws Unfit unless this one node has only clauses, modifiers and settings whose result is known
/// not to depend on the order of rows or on where their batches end.
void check_clauses(const TreeNode& node);

}  // namespace interlock::clickhouse::rebuild

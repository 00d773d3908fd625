#pragma once

#include <vector>

#include <interlock/cells.hpp>

namespace interlock::cells {

/// For `doctor`: the Topology Service as this cell reaches it, and the cell's tables.
std::vector<Finding> checks(CellOptions options);

}  // namespace interlock::cells

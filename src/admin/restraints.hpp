#pragma once

#include <vector>

#include "admin/controls.hpp"

namespace interlock::admin {

/// Every switch, pause and limit that operators have set. A switch that was set as a flag has only
/// its kind and its target.
std::vector<Control> list_restraints(Store& store);

}  // namespace interlock::admin

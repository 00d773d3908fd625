#pragma once

#include <interlock/setting.hpp>

#include "cells/service/options.hpp"

namespace interlock::cells {

/// The file's `topology:` section. Throws ConfigError.
ServiceOptions read_topology(const Setting& file);

}  // namespace interlock::cells

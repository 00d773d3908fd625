#pragma once

#include <optional>

#include "soak/rig/rig.hpp"

namespace interlock::soak {

/// No value if it has printed the help. Throws ConfigError.
std::optional<Plan> read_options(int argc, char** argv);

}  // namespace interlock::soak

#pragma once

#include <interlock/server.hpp>

namespace interlock::server {

/// Throws ConfigError, with the rule, for an option that is out of range.
ServerOptions checked(ServerOptions options);

}  // namespace interlock::server

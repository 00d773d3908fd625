#pragma once

#include <interlock/server.hpp>

namespace interlock::server {

/// Throws ConfigError, with the rule, for an option that is out of range.
ServerOptions checked(ServerOptions options);

/// How long a shutdown may take in all, whatever Redis does. Under the default timeout that is
/// within the 30 s that Kubernetes and Heroku give.
Duration shutdown_limit(const ServerOptions& options);

}  // namespace interlock::server

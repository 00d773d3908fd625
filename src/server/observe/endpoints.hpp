#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "http/monitoring.hpp"
#include "server/services.hpp"

namespace interlock::server {

/// The text of `/metrics`. Queue sizes and latencies come from Redis, if it is `reachable`.
std::string collect_metrics(Services& services, bool reachable);

/// The same for a process that is still waiting for Redis.
std::string metrics_before_start();

}  // namespace interlock::server

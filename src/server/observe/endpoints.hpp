#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "http/listener.hpp"
#include "server/services.hpp"

namespace interlock::server {

/// The text of `/metrics`. Queue sizes and latencies come from Redis, if it is `reachable`.
std::string collect_metrics(Services& services, bool reachable);

/// The same for a process that is still waiting for Redis.
std::string metrics_before_start();

struct Endpoints {
  std::function<std::string()> metrics;
  /// Why the server is not ready; nothing if it is.
  std::function<std::vector<std::string>()> obstacles;
};

std::unique_ptr<http::Listener> listen(const ListenAddress& address, const Endpoints& endpoints);

}  // namespace interlock::server

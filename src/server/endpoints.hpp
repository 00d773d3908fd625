#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "http/listener.hpp"
#include "server/runner.hpp"

namespace interlock::server {

/// The text of `/metrics`. Queue sizes and latencies come from Redis, if it is `reachable`.
std::string collect_metrics(Services& services, std::span<const std::unique_ptr<Runner>> runners,
                            bool reachable);

struct Endpoints {
  std::function<std::string()> metrics;
  std::function<bool()> ready;
};

std::unique_ptr<http::Listener> listen(const ListenAddress& address, const Endpoints& endpoints);

}  // namespace interlock::server

#pragma once

// `/metrics`, `/healthz` and `/readyz`, for any process that serves them.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <interlock/server.hpp>

#include "http/listener.hpp"

namespace interlock::http {

struct Endpoints {
  std::function<std::string()> metrics;
  /// Why the process is not ready; nothing if it is.
  std::function<std::vector<std::string>()> obstacles;
  /// Whether only a restart can help it.
  std::function<bool()> is_stuck{};
};

std::unique_ptr<Listener> listen(const ListenAddress& address, const Endpoints& endpoints);

}  // namespace interlock::http

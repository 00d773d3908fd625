#include "http/monitoring.hpp"

namespace interlock::http {
namespace {

constexpr std::uint16_t default_port = 3807;
constexpr std::uint16_t ports_to_try = 64;

Response answer(const Endpoints& endpoints, std::string_view path) {
  if (path == "/metrics")
    return {200, endpoints.metrics(), "text/plain; version=0.0.4; charset=utf-8"};
  if (path == "/healthz") {
    if (endpoints.is_stuck && endpoints.is_stuck())
      return {503, "every thread is stuck in a job\n"};
    return {200, "ok\n"};
  }
  if (path != "/readyz") return {404, "there are /metrics, /healthz and /readyz\n"};
  const std::vector<std::string> obstacles = endpoints.obstacles();
  if (obstacles.empty()) return {200, "ready\n"};
  std::string text = "not ready\n";
  for (const std::string& obstacle : obstacles) text.append(obstacle).append("\n");
  return {503, text};
}

}  // namespace

std::unique_ptr<Listener> listen(const ListenAddress& address, const Endpoints& endpoints) {
  const auto open = [&](std::uint16_t port) {
    return std::make_unique<Listener>(
        address.host, port, [endpoints](std::string_view path) { return answer(endpoints, path); });
  };
  if (address.port) return open(*address.port);
  for (std::uint16_t port = default_port; port < default_port + ports_to_try; ++port) {
    try {
      return open(port);
    } catch (const PortTaken&) {
      // ignored: another server on this host has it.
    }
  }
  return open(0);
}

}  // namespace interlock::http

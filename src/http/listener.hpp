#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <interlock/errors.hpp>

#include "http/message.hpp"

struct MHD_Daemon;

namespace interlock::http {

class PortTaken : public Error {
 public:
  using Error::Error;
};

/// Answers requests until it is destroyed, each connection on a thread of its own.
class Listener {
 public:
  /// For GET, HEAD, and POST with a form of up to 64 KiB.
  using Handler = std::function<Response(const Request&)>;
  /// For GET and HEAD alone.
  using PathHandler = std::function<Response(std::string_view path)>;

  /// Port 0 is any free port. Throws PortTaken, or ConfigError for a host that is not this one.
  Listener(const std::string& host, std::uint16_t port, Handler handler);
  Listener(const std::string& host, std::uint16_t port, PathHandler handler);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  std::uint16_t port() const { return port_; }

 private:
  Handler handler_;
  std::uint16_t port_ = 0;
  std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_;
};

}  // namespace interlock::http

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <interlock/errors.hpp>

struct MHD_Daemon;

namespace interlock::http {

struct Response {
  unsigned status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
};

class PortTaken : public Error {
 public:
  using Error::Error;
};

/// Answers GET and HEAD requests until it is destroyed, each connection on a thread of its own.
class Listener {
 public:
  using Handler = std::function<Response(std::string_view path)>;

  /// Port 0 is any free port. Throws PortTaken, or ConfigError for a host that is not this one.
  Listener(const std::string& host, std::uint16_t port, Handler handler);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  std::uint16_t port() const { return port_; }

 private:
  Handler handler_;
  std::uint16_t port_ = 0;
  std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_;
};

}  // namespace interlock::http

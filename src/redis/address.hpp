#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <interlock/time.hpp>

namespace interlock::redis {

struct TlsOptions {
  /// Empty means the system's certificate authorities.
  std::string ca_file;
  /// For servers that ask for a client certificate.
  std::string cert_file;
  std::string key_file;
};

/// Where one Redis server is, and how to talk to it.
struct Address {
  /// Reads `redis://`, `rediss://` and `unix://` URLs. Throws ConfigError, which never holds the
  /// password.
  static Address parse(std::string_view url);

  /// `host:port` or the socket's path, for messages.
  std::string describe() const;

  std::string host = "localhost";
  std::uint16_t port = 6379;
  /// If set, host and port are unused.
  std::string socket_path;
  std::optional<TlsOptions> tls;
  std::string user;
  std::string password;
  int database = 0;
  /// For connecting, and for each wait on the socket.
  Duration timeout = std::chrono::seconds{5};
};

}  // namespace interlock::redis

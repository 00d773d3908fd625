#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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
  /// The first server that `Location::parse` finds in the URL.
  static Address parse(std::string_view url);

  /// Another server of the same deployment, with the same credentials and options.
  Address at(std::string_view other_host, std::uint16_t other_port) const;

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
  /// How many replicas must confirm a write. Unset means those that the primary has.
  std::optional<int> wait_replicas;
  Duration wait_timeout = std::chrono::seconds{1};
};

/// What a Redis URL names: one server, some nodes of a Cluster, or the Sentinels of a primary.
struct Location {
  /// Reads `redis://`, `rediss://`, `unix://`, `redis+sentinel://` and `rediss+sentinel://` URLs,
  /// with commas between them. Throws ConfigError, which never holds a password.
  static Location parse(std::string_view urls);

  /// Without credentials, for messages.
  std::string describe() const;

  /// Never empty. Behind Sentinels, there is one, and they supply its host and port.
  std::vector<Address> servers;
  std::vector<Address> sentinels{};
  std::string primary_name{};
};

}  // namespace interlock::redis

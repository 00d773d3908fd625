#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace interlock {

/// A URL in parts, each percent-decoded.
struct Url {
  /// Throws ConfigError, which calls the URL `what` and quotes none of it: it may hold a password.
  static Url parse(std::string_view text, std::string_view what);

  /// In lower case.
  std::string scheme;
  std::string user;
  std::string password;
  std::string host;
  std::optional<std::uint16_t> port;
  /// Empty, or with its leading slash.
  std::string path;
  std::vector<std::pair<std::string, std::string>> query;
};

/// `host:port`, with an IPv6 address in brackets.
std::string host_and_port(std::string_view host, std::uint16_t port);

/// Makes any text safe as one part of a URL.
std::string percent_encode(std::string_view text);

}  // namespace interlock

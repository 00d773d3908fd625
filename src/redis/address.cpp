#include "redis/address.hpp"

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"
#include "support/time.hpp"
#include "support/url.hpp"

namespace interlock::redis {
namespace {

// A password with a stray '/', '?' or '#' spills into the other parts, so none is ever quoted.
[[noreturn]] void refuse(std::string_view why) {
  throw ConfigError{fmt::format("the Redis URL is not usable: {}", why)};
}

int database_number(std::string_view text) {
  const auto number = parse_number<int>(text);
  if (!number || *number < 0) refuse("the database must be a number, as in redis://host:6379/2");
  return *number;
}

void apply_option(Address& address, const std::string& name, const std::string& value) {
  const auto tls = [&]() -> TlsOptions& {
    if (!address.tls) refuse(fmt::format("the option {} needs rediss://", name));
    return *address.tls;
  };
  if (name == "db") {
    address.database = database_number(value);
  } else if (name == "timeout") {
    address.timeout = parse_duration(value);
    if (address.timeout < std::chrono::milliseconds{1}) refuse("the timeout must be at least 1ms");
  } else if (name == "ca_file") {
    tls().ca_file = value;
  } else if (name == "cert_file") {
    tls().cert_file = value;
  } else if (name == "key_file") {
    tls().key_file = value;
  } else {
    refuse("it has an option other than db, timeout, ca_file, cert_file and key_file");
  }
}

}  // namespace

Address Address::parse(std::string_view url) {
  const Url parts = Url::parse(url, "the Redis URL");
  Address address;
  address.user = parts.user;
  address.password = parts.password;
  if (parts.scheme == "unix") {
    if (!parts.host.empty() || parts.path.size() < 2) {
      refuse("a socket's path must be absolute, as in unix:///run/redis.sock");
    }
    address.socket_path = parts.path;
  } else if (parts.scheme == "redis" || parts.scheme == "rediss") {
    if (parts.scheme == "rediss") address.tls.emplace();
    if (!parts.host.empty()) address.host = parts.host;
    address.port = parts.port.value_or(address.port);
    if (parts.path.size() > 1) address.database = database_number(parts.path.substr(1));
  } else {
    refuse("it must start with redis://, rediss:// or unix://");
  }
  for (const auto& [name, value] : parts.query) apply_option(address, name, value);
  return address;
}

std::string Address::describe() const {
  if (!socket_path.empty()) return socket_path;
  const bool ipv6 = host.find(':') != std::string::npos;
  return ipv6 ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

}  // namespace interlock::redis

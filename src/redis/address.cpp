#include "redis/address.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"
#include "support/time.hpp"
#include "support/url.hpp"

namespace interlock::redis {
namespace {

constexpr std::string_view no_scheme =
    "it must start with redis://, rediss://, unix:// or redis+sentinel://";

// A password with a stray '/', '?' or '#' spills into the other parts, so none is ever quoted.
[[noreturn]] void refuse(std::string_view why) {
  throw ConfigError{fmt::format("the Redis URL is not usable: {}", why)};
}

int database_number(std::string_view text) {
  const auto number = parse_number<int>(text);
  if (!number || *number < 0) refuse("the database must be a number, as in redis://host:6379/2");
  return *number;
}

Duration timeout_from(const std::string& name, const std::string& value) {
  try {
    const Duration timeout = parse_duration(value);
    if (timeout >= std::chrono::milliseconds{1}) return timeout;
  } catch (const ConfigError&) {
    // ignored: that message quotes the value.
  }
  refuse(fmt::format("the {} must be at least 1ms, and written like 500ms or 5s", name));
}

/// A password may hold a comma, so only one that a scheme follows separates two URLs.
std::vector<Url> split_urls(std::string_view text) {
  std::vector<Url> urls;
  const auto add = [&](std::string_view url) {
    const std::string_view hosts = url.substr(url.rfind('@') + 1);
    if (hosts.substr(0, hosts.find('?')).find(',') != std::string_view::npos &&
        !url.starts_with("unix")) {
      refuse("each server needs a whole URL, as in redis://a:6379,redis://b:6379");
    }
    urls.push_back(Url::parse(url, "the Redis URL"));
    // `redis:6379` is meant as a host and a port, but would read as a database on localhost.
    if (!url.substr(url.find(':') + 1).starts_with('/')) refuse(no_scheme);
  };
  std::size_t start = 0;
  for (std::size_t comma = text.find(','); comma != std::string_view::npos;
       comma = text.find(',', comma + 1)) {
    const std::size_t next = std::min(text.find_first_not_of(' ', comma + 1), text.size());
    const std::size_t scheme_end = std::min(text.find_first_of(":,@/", next), text.size());
    if (!text.substr(scheme_end).starts_with("://")) continue;
    add(text.substr(start, comma - start));
    start = next;
  }
  add(text.substr(start));
  return urls;
}

void agree(std::string& shared, const std::string& given, std::string_view what) {
  if (given.empty()) return;
  if (!shared.empty() && shared != given) refuse(fmt::format("its parts differ in their {}", what));
  shared = given;
}

/// Everything but host and port, which may be written on any of the URLs and applies to all.
Url shared_parts(const std::vector<Url>& urls) {
  Url shared;
  for (const Url& url : urls) {
    if (url.scheme != urls.front().scheme) refuse("its parts differ in their scheme");
    shared.scheme = url.scheme;
    agree(shared.user, url.user, "user");
    agree(shared.password, url.password, "password");
    if (url.path != "/") agree(shared.path, url.path, "path");
    shared.query.insert(shared.query.end(), url.query.begin(), url.query.end());
  }
  return shared;
}

void apply_option(Address& address, const std::string& name, const std::string& value) {
  const auto tls = [&]() -> TlsOptions& {
    if (!address.tls) refuse(fmt::format("the option {} needs rediss://", name));
    return *address.tls;
  };
  if (name == "db") {
    address.database = database_number(value);
  } else if (name == "timeout") {
    address.timeout = timeout_from(name, value);
  } else if (name == "wait_timeout") {
    address.wait_timeout = timeout_from(name, value);
  } else if (name == "wait_replicas") {
    address.wait_replicas = parse_number<int>(value);
    if (address.wait_replicas.value_or(-1) < 0) refuse("wait_replicas must be 0 or more");
  } else if (name == "ca_file") {
    tls().ca_file = value;
  } else if (name == "cert_file") {
    tls().cert_file = value;
  } else if (name == "key_file") {
    tls().key_file = value;
  } else {
    refuse(
        "it has an option other than db, timeout, wait_replicas, wait_timeout, ca_file, cert_file, "
        "key_file and, for Sentinels, sentinel_user and sentinel_password");
  }
}

Location behind_sentinels(const std::vector<Url>& urls, const Url& shared, Address primary) {
  const std::size_t slash = shared.path.find('/', 1);
  const std::string name = shared.path.empty() ? "" : shared.path.substr(1, slash - 1);
  if (name.empty()) refuse("it must name the primary, as in redis+sentinel://host:26379/mymaster");
  if (slash < shared.path.size() - 1) {
    primary.database = database_number(shared.path.substr(slash + 1));
  }

  Address sentinel;
  for (const auto& [option, value] : shared.query) {
    if (option == "sentinel_user") {
      sentinel.user = value;
    } else if (option == "sentinel_password") {
      sentinel.password = value;
    } else {
      apply_option(primary, option, value);
    }
  }
  sentinel.tls = primary.tls;
  // A silent Sentinel must leave time to ask the others.
  sentinel.timeout = std::min<Duration>(primary.timeout, std::chrono::seconds{1});

  Location location{.servers = {primary}, .primary_name = name};
  for (const Url& url : urls) {
    location.sentinels.push_back(sentinel.at(url.host, url.port.value_or(26379)));
  }
  return location;
}

}  // namespace

Location Location::parse(std::string_view urls) {
  const std::vector<Url> parts = split_urls(urls);
  const Url shared = shared_parts(parts);
  Address address;
  address.user = shared.user;
  address.password = shared.password;
  if (shared.scheme.starts_with("rediss")) address.tls.emplace();

  if (shared.scheme == "redis+sentinel" || shared.scheme == "rediss+sentinel") {
    return behind_sentinels(parts, shared, address);
  }
  if (shared.scheme == "unix") {
    if (!parts.front().host.empty() || shared.path.empty()) {
      refuse("a socket's path must be absolute, as in unix:///run/redis.sock");
    }
    address.socket_path = shared.path;
  } else if (shared.scheme == "redis" || shared.scheme == "rediss") {
    if (!shared.path.empty()) address.database = database_number(shared.path.substr(1));
  } else {
    refuse(no_scheme);
  }
  for (const auto& [name, value] : shared.query) apply_option(address, name, value);
  if (!address.socket_path.empty()) return {.servers = {address}};

  Location location;
  for (const Url& url : parts) {
    location.servers.push_back(address.at(url.host, url.port.value_or(address.port)));
  }
  return location;
}

std::string Location::describe() const {
  std::vector<std::string> names;
  for (const Address& each : sentinels.empty() ? servers : sentinels) {
    names.push_back(each.describe());
  }
  if (sentinels.empty()) return fmt::to_string(fmt::join(names, ","));
  return fmt::format("{} (Sentinel {})", printable(primary_name), fmt::join(names, ","));
}

Address Address::parse(std::string_view url) {
  return Location::parse(url).servers.front();
}

Address Address::at(std::string_view other_host, std::uint16_t other_port) const {
  Address other = *this;
  other.socket_path.clear();
  if (!other_host.empty()) other.host = other_host;
  other.port = other_port;
  return other;
}

std::string Address::describe() const {
  return printable(socket_path.empty() ? host_and_port(host, port) : socket_path);
}

}  // namespace interlock::redis

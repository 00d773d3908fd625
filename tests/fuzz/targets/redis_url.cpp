// Redis URLs. Each `$` stands for a secret, wherever a mistake has put it.

#include <interlock/errors.hpp>

#include "fuzz/target.hpp"
#include "redis/address.hpp"
#include "support/url.hpp"

namespace interlock::fuzz {
namespace {

using redis::Address;
using redis::Location;

constexpr std::string_view secret = "0pen5esame";

void check_any_password(std::string_view password) {
  if (password.find('\0') != std::string_view::npos) return;
  const std::string url = "redis://app:" + percent_encode(password) + "@cache:7000/2";
  const Location location = Location::parse(url + ',' + url);
  require(location.describe() == "cache:7000,cache:7000", "a password changes no other part");
  require(location.servers.back().password == password, "any password can be written");
}

void check_location(const Location& location) {
  require(!location.servers.empty(), "a location has a server");
  require(location.sentinels.empty() == location.primary_name.empty(), "Sentinels have a primary");
  require_readable(location.describe());
  for (const Address& server : location.servers) {
    require(server.database >= 0 && server.timeout >= std::chrono::milliseconds{1} &&
                server.wait_replicas.value_or(0) >= 0,
            "the options are in range");
  }
}

void check(std::string_view input) {
  check_any_password(input);
  if (input.ends_with('\n')) input.remove_suffix(1);
  std::string urls;
  for (const char& letter : input) urls += letter == '$' ? secret : std::string_view{&letter, 1};
  try {
    check_location(Location::parse(urls));
  } catch (const ConfigError& refusal) {
    const std::string_view message = refusal.what();
    require_readable(message);
    require(message.find(secret) == std::string_view::npos, "an error quotes no part of a URL");
  }
}

const Target target{"redis_url", check};

}  // namespace
}  // namespace interlock::fuzz

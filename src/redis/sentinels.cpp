#include "redis/sentinels.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"

namespace interlock::redis {
namespace {

bool is_healthy(const Reply& replica) {
  const std::string_view flags = replica.field("flags");
  return replica.field("master-link-status") == "ok" &&
         flags.find("_down") == std::string_view::npos &&
         flags.find("disconnected") == std::string_view::npos;
}

}  // namespace

Sentinels::Primary Sentinels::find_primary() {
  std::vector<Address>& sentinels = location_.sentinels;
  std::string cause;
  bool misconfigured = true;
  for (std::size_t asked = 0; asked < sentinels.size(); ++asked) {
    try {
      return ask(sentinels.front());
    } catch (const ConfigError& error) {
      cause = error.what();
    } catch (const Error& error) {
      cause = error.what();
      misconfigured = false;
    }
    connection_.reset();
    std::ranges::rotate(sentinels, sentinels.begin() + 1);
  }
  if (misconfigured) throw ConfigError{cause};
  throw RedisUnavailable{fmt::format("no Sentinel says where the primary is: {}", cause)};
}

Sentinels::Primary Sentinels::ask(const Address& sentinel) {
  if (!connection_ || connection_->closed_by_server()) connection_.emplace(sentinel);
  const auto refuse = [&](std::string_view why) {
    return ConfigError{fmt::format("the Sentinel at {} {}", sentinel.describe(), why)};
  };
  if (connection_->mode() != Connection::Mode::sentinel) {
    throw refuse("is an ordinary Redis; its URL starts with redis://");
  }
  const Command where{"SENTINEL", "GET-MASTER-ADDR-BY-NAME", location_.primary_name};
  const Command replicas{"SENTINEL", "REPLICAS", location_.primary_name};
  const std::vector<Reply> replies = connection_->exchange(std::array{&where, &replicas});
  const Reply& place = replies.front();
  if (place.is_error()) throw refuse("refused to name the primary: " + printable(place.text));
  if (place.elements.size() != 2) {
    throw refuse("knows no primary named " + in_quotes(location_.primary_name));
  }
  const auto port = static_cast<std::uint16_t>(place[1].number());
  // During a failover, the one that was promoted is still listed among the replicas.
  const auto follows = [&](const Reply& replica) {
    return is_healthy(replica) &&
           (replica.field("ip") != place[0].text || replica.field("port") != place[1].text);
  };
  return {.address = location_.servers.front().at(place[0].text, port),
          .has_replicas = std::ranges::any_of(replies.back().elements, follows)};
}

}  // namespace interlock::redis

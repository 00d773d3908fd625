#include <fmt/format.h>

#include <interlock/errors.hpp>
#include <interlock/server.hpp>

#include "support/text.hpp"
#include "support/url.hpp"

namespace interlock {

std::optional<ListenAddress> ListenAddress::parse(std::string_view text) {
  if (const std::string word = lowercase(text); word == "off" || word == "false") {
    return std::nullopt;
  }
  const bool only_port = parse_number<std::int64_t>(text).has_value();
  try {
    const Url url = Url::parse(fmt::format("http://{}{}", only_port ? ":" : "", text), "it");
    if (url.path.empty() && url.user.empty() && (!url.host.empty() || url.port)) {
      return ListenAddress{url.host.empty() ? ListenAddress{}.host : url.host, url.port};
    }
  } catch (const ConfigError&) {
    // ignored: the message below suits an address better than one about URLs.
  }
  throw ConfigError{fmt::format("expected HOST:PORT with a port of up to 65535, or off, not {}",
                                in_quotes(text))};
}

}  // namespace interlock

#include "web/visit.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "lease/service.hpp"
#include "support/text.hpp"
#include "web/wording.hpp"

namespace interlock::web {
namespace {

std::vector<Panel> panels_of(Invocation& invocation) {
  std::vector<Panel> all;
  for (const Extension& extension : invocation.extensions()) {
    if (extension.panels) std::ranges::move(extension.panels(invocation), std::back_inserter(all));
  }
  return all;
}

}  // namespace

Dashboard::Dashboard(Invocation& command, const Settings& web, const Tokens& tokens)
    : invocation{command},
      store{command.redis_url()},
      settings{web},
      authenticator{web, tokens},
      job_text{command},
      panels{panels_of(command)},
      leases{
          std::make_shared<lease::Service>(command.redis_url(), command.server_options().leases)},
      by_minute{store, admin::by_minute},
      by_ten_minutes{store, admin::by_ten_minutes},
      history{store} {}

std::optional<std::string> Visit::text(std::string_view name) const {
  std::string value = (*this)[name];
  return value.empty() ? std::nullopt : std::optional{std::move(value)};
}

std::optional<std::int64_t> Visit::integer(std::string_view name, std::int64_t least,
                                           std::int64_t most) const {
  return parsed(name, [&](std::string_view word) {
    const auto number = parse_number<std::int64_t>(word);
    if (number >= least && number <= most) return *number;
    throw ConfigError{fmt::format("{} is not a whole number from {} to {}", in_quotes(word), least,
                                  grouped(most))};
  });
}

void Visit::refuse(std::string_view name, std::string_view why) {
  throw ConfigError{fmt::format("{}: {}", label_of(std::string{name}), why)};
}

admin::Author Visit::author() const {
  constexpr std::size_t longest_reason = 500;
  const std::string reason = (*this)["reason"];
  if (first_characters(reason, longest_reason) != reason) {
    refuse("reason", fmt::format("it may have up to {} characters", longest_reason));
  }
  return {dashboard.authenticator.author(visitor, request), reason};
}

Data Visit::look_up(const std::string& key, std::function<Fields()> read) const {
  dashboard.lookups.begin(key, std::move(read));
  return dashboard.lookups.result(key, deadline);
}

std::string Visit::announce(const std::string& state, std::int64_t controls_version) const {
  return dashboard.tasks.start(
      state, Tasks::Kind::unstoppable, deadline,
      [state, controls_version, &store = dashboard.store](admin::BulkProgress& /*progress*/) {
        return state + ' ' + describe(admin::await_rollout(store, controls_version));
      });
}

}  // namespace interlock::web

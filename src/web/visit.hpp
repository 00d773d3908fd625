#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <interlock/cli.hpp>

#include "admin/activity.hpp"
#include "admin/controls.hpp"
#include "web/authenticator.hpp"
#include "web/history.hpp"
#include "web/job_text.hpp"
#include "web/lookups.hpp"
#include "web/tasks.hpp"

namespace interlock::lease {
class Service;
}

namespace interlock::web {

/// What all requests share. Thread-safe.
struct Dashboard {
  Dashboard(Invocation& command, const Settings& web, const Tokens& tokens);

  Invocation& invocation;
  store::Store store;
  const Settings& settings;
  Authenticator authenticator;
  JobText job_text;
  std::vector<Panel> panels;
  std::shared_ptr<lease::Service> leases;
  admin::OverallHistory by_minute;
  admin::OverallHistory by_ten_minutes;
  History history;
  // Last, because their threads use the rest.
  Lookups lookups;
  Tasks tasks;
};

/// One request of one visitor.
struct Visit {
  /// The form of a POST, or else the query.
  const http::Parameters& parameters() const {
    return request.is_post ? request.form : request.query;
  }
  std::string operator[](std::string_view name) const { return parameters()[name]; }
  /// No value if it is empty.
  std::optional<std::string> text(std::string_view name) const;
  /// These throw ConfigError, which names the parameter.
  std::optional<std::int64_t> integer(std::string_view name, std::int64_t least = 0,
                                      std::int64_t most = 1'000'000'000'000) const;
  template <class Parse>
  auto parsed(std::string_view name, Parse parse) const -> std::optional<decltype(parse(""))> {
    try {
      const auto given = text(name);
      return given ? std::make_optional(parse(*given)) : std::nullopt;
    } catch (const ConfigError& cause) {
      refuse(name, cause.what());
    }
  }
  [[noreturn]] static void refuse(std::string_view name, std::string_view why);

  admin::Author author() const;
  /// See Lookups. `read` must not refer to this visit.
  Data look_up(const std::string& key, std::function<Fields()> read) const;
  /// Says that `state` now holds, and then how many servers enforce it.
  std::string announce(const std::string& state, std::int64_t controls_version) const;

  Dashboard& dashboard;
  const http::Request& request;
  Visitor visitor;
  /// When to answer with what there is.
  SteadyTime deadline;
};

}  // namespace interlock::web

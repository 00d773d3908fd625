#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>

#include <interlock/cli.hpp>

#include "cli/session.hpp"

namespace interlock::test {

/// An extension's panels, as the dashboard has them.
class Panels {
 public:
  Panels(const Extension& extension, const std::string& redis_url, Setting file = {})
      : session_{{}, configuration(redis_url, std::move(file))},
        panels_{extension.panels(session_)} {}

  bool empty() const { return panels_.empty(); }

  /// The rows as `name=value` pairs, or what is shown instead.
  std::string operator[](std::string_view title) {
    const Panel& panel =
        panels_.at(std::ranges::find(panels_, title, &Panel::title) - panels_.begin());
    try {
      const std::vector<Record> rows = panel.rows(session_);
      return rows.empty() ? panel.if_empty : Value(rows).text();
    } catch (const Error& cause) {
      return cause.what();
    }
  }

 private:
  static config::Configuration configuration(const std::string& redis_url, Setting file) {
    // It would win over the file.
    ::unsetenv("DATABASE_URL");
    config::Configuration made;
    made.file = std::move(file);
    made.server.redis_url = redis_url;
    return made;
  }

  cli::Session session_;
  std::vector<Panel> panels_;
};

}  // namespace interlock::test

#define ASSERT_EVENTUALLY_SHOWS(text, matcher) \
  ASSERT_EVENTUALLY(::testing::Value(text, matcher)) << (text)

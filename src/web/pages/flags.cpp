#include <fmt/format.h>

#include "admin/records.hpp"
#include "flags/flag_store.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"
#include "web/pages/pages.hpp"
#include "web/pages/tables.hpp"
#include "web/wording.hpp"

namespace interlock::web {
namespace {

Data flag_row(const flags::Flag& flag) {
  Fields row;
  for (const auto& [name, value] : admin::flag_record(flag)) {
    row.emplace_back(name, value.text() == "-" ? "" : shortened(value.text(), 300));
    if (name == "state") row.emplace_back("is_" + value.text(), true);
  }
  row.emplace_back("name", flag.name);
  return row;
}

Page flags_page(const Visit& visit) {
  const std::string text = visit["q"];
  const auto read = [&store = visit.dashboard.store, text] {
    List rows;
    std::size_t matches = 0;
    for (const auto& [name, flag] : store::read_flags(store)) {
      if (lowercase(name).find(lowercase(text)) == std::string::npos) continue;
      if (++matches <= most_rows) rows.push_back(flag_row(flag));
    }
    return Fields{{"flags", cut_rows(rows, matches)}};
  };
  return {.title = "Flags",
          .view = "flags",
          .fields = {{"q", text}, {"list", visit.look_up("flags " + text, read)}},
          .live = true};
}

std::string change_flag(const Visit& visit) {
  using Action = admin::FlagChange::Action;
  const auto action = static_cast<Action>(choose(visit["change"], {"enable", "disable", "remove"}));
  admin::FlagChange change{visit["name"], action, visit.text("actor"),
                           visit.parsed("percentage_of_actors", flags::parse_percentage),
                           visit.parsed("percentage_of_time", flags::parse_percentage)};
  require_name("a flag's name", change.name);
  if (action == Action::remove &&
      (change.actor || change.percentage_of_actors || change.percentage_of_time)) {
    throw ConfigError{"Remove takes the whole flag. Use Disable for an actor or a percentage."};
  }
  if (action == Action::disable) {
    if (change.percentage_of_actors) change.percentage_of_actors = 0;
    if (change.percentage_of_time) change.percentage_of_time = 0;
  }
  return visit.announce(
      fmt::format("The flag {} is {}.", change.name, action == Action::remove ? "removed" : "set"),
      admin::change_flag(visit.dashboard.store, visit.author(), change));
}

}  // namespace

void add_flags(Routes& routes) {
  routes.pages["flags"] = flags_page;
  routes.changes["change-flag"] = change_flag;
}

}  // namespace interlock::web

#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>

#include "web/visit.hpp"

namespace interlock::web {

struct Page {
  std::string title;
  /// A file of views/.
  std::string_view view;
  Fields fields;
  /// Whether it refreshes itself. One whose rows can be picked has to hold still.
  bool live = false;
  /// Its place in the menu, if that is not its own name.
  std::string section{};
};

/// By the last word of their address.
struct Routes {
  /// For GET, by any role. They change nothing.
  std::map<std::string, std::function<Page(const Visit&)>, std::less<>> pages;
  /// For POST, by operators. Each returns a notice for the page that follows.
  std::map<std::string, std::function<std::string(const Visit&)>, std::less<>> changes;
};

void add_overview(Routes& routes);
void add_fleet(Routes& routes);
void add_classes(Routes& routes);
void add_controls(Routes& routes);
void add_job_lists(Routes& routes);
void add_job(Routes& routes);
void add_job_changes(Routes& routes);
void add_flags(Routes& routes);
void add_listings(Routes& routes);

inline constexpr std::array route_groups{add_overview,    add_fleet,     add_classes,
                                         add_controls,    add_job_lists, add_job,
                                         add_job_changes, add_flags,     add_listings};

}  // namespace interlock::web

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace interlock::flags {

/// One of Flipper's features. It is on if any of its gates is open.
struct Flag {
  bool enabled_for(std::optional<std::string_view> actor) const;
  /// For a subject that is new each time, such as one run of a job: both percentages are chances.
  bool enabled_by_chance() const;
  /// How likely that is, from 0 to 1.
  double chance() const;
  bool operator==(const Flag&) const = default;

  std::string name;
  bool boolean = false;
  std::set<std::string, std::less<>> actors{};
  double percentage_of_actors = 0;
  double percentage_of_time = 0;
  /// Groups and expressions. Only Ruby can evaluate them, so here they count as closed.
  std::set<std::string> ruby_only_gates{};
};

/// The defined flags, by name.
using FlagSet = std::map<std::string, Flag, std::less<>>;

}  // namespace interlock::flags

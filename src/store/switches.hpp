#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flags/flag.hpp"
#include "store/controls.hpp"

namespace interlock::store {

/// A flag that turns away the jobs of one class: `drop_sidekiq_jobs_CLASS` drops them while it is
/// on, and `run_sidekiq_jobs_CLASS` defers them while it is off. An undefined flag does neither.
struct Switch {
  /// No value if the flag's name is not that of a switch.
  static std::optional<Switch> of(const flags::Flag& flag);

  /// How many of the class's jobs it turns away, from 0 to 1.
  double share() const;
  /// Decides for one run, with that chance.
  bool turns_away() const;
  bool operator==(const Switch&) const = default;

  /// `drop` or `defer`.
  Control::Kind kind;
  std::string class_name;
  flags::Flag flag;
};

/// Those that are defined, the drops first.
std::vector<Switch> switches_among(const flags::FlagSet& flags);

/// No value for a control that is not a switch.
std::optional<std::string> flag_of(Control::Kind kind, std::string_view target);

}  // namespace interlock::store

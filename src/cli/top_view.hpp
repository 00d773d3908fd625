#pragma once

// One sample of `top`, as JSON and as text.

#include <optional>
#include <string>
#include <vector>

#include <interlock/command.hpp>

#include "admin/class_overview.hpp"
#include "admin/fleet.hpp"
#include "cli/terminal.hpp"

namespace interlock::cli {

struct TopSample {
  Time time;
  admin::Stats stats;
  admin::Rates overall;
  std::vector<admin::ClassOverview> classes;
};

Record top_record(const TopSample& sample);
/// With a size, what matters least is left out until the rest fits.
std::vector<std::string> top_lines(const TopSample& sample,
                                   const std::optional<TerminalSize>& size);

}  // namespace interlock::cli

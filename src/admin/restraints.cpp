#include "admin/restraints.hpp"

#include <algorithm>

namespace interlock::admin {

std::vector<Control> list_restraints(Store& store) {
  using enum Control::Kind;
  const std::vector<Control> controls = store::read_controls(store);
  std::vector<Control> restraints;
  // For a switch the flag decides, and a control only says who set it.
  const auto add_switch = [&](Control::Kind kind, const std::string& target) {
    const auto note = std::ranges::find_if(
        controls, [&](const Control& each) { return each.kind == kind && each.target == target; });
    restraints.push_back(note == controls.end() ? Control{kind, target} : *note);
  };
  for (const auto& [name, flag] : store::read_flags(store)) {
    if (name.starts_with(store::drop_flag_prefix) && flag.chance() > 0) {
      add_switch(drop, name.substr(store::drop_flag_prefix.size()));
    } else if (name.starts_with(store::run_flag_prefix) && flag.chance() < 1) {
      add_switch(defer, name.substr(store::run_flag_prefix.size()));
    }
  }
  std::ranges::copy_if(controls, std::back_inserter(restraints), [](const Control& control) {
    return control.kind == pause || control.kind == pause_queue || control.kind == limit;
  });
  return restraints;
}

}  // namespace interlock::admin

#include "store/switches.hpp"

#include <array>
#include <utility>

namespace interlock::store {
namespace {

using Kind = Control::Kind;

constexpr std::array<std::pair<Kind, std::string_view>, 2> prefixes{
    {{Kind::drop, "drop_sidekiq_jobs_"}, {Kind::defer, "run_sidekiq_jobs_"}}};

}  // namespace

std::optional<Switch> Switch::of(const flags::Flag& flag) {
  for (const auto& [kind, prefix] : prefixes) {
    if (flag.name.starts_with(prefix)) return Switch{kind, flag.name.substr(prefix.size()), flag};
  }
  return std::nullopt;
}

double Switch::share() const {
  return kind == Kind::drop ? flag.chance() : 1 - flag.chance();
}

bool Switch::turns_away() const {
  return flag.enabled_by_chance() == (kind == Kind::drop);
}

std::vector<Switch> switches_among(const flags::FlagSet& flags) {
  std::vector<Switch> switches;
  for (const auto& [name, flag] : flags) {
    if (auto found = Switch::of(flag)) switches.push_back(std::move(*found));
  }
  return switches;
}

std::optional<std::string> flag_of(Kind kind, std::string_view target) {
  for (const auto& [its_kind, prefix] : prefixes) {
    if (its_kind == kind) return std::string{prefix}.append(target);
  }
  return std::nullopt;
}

}  // namespace interlock::store

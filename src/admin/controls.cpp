#include "admin/controls.hpp"

#include <thread>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "admin/fleet.hpp"
#include "flags/flag_store.hpp"
#include "store/clock.hpp"
#include "support/rate.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::admin {
namespace {

using namespace std::chrono_literals;
using Kind = Control::Kind;

std::int64_t set(Store& store, const Author& author, Control control,
                 std::optional<Duration> lasting, std::optional<store::AuditEntry> entry) {
  require_name("a class or queue name", control.target);
  if (lasting && *lasting <= 0s) throw ConfigError{"a control must last longer than 0s"};
  control.by = author.name;
  control.reason = author.reason;
  control.since = store::redis_now(store.home());
  if (lasting) {
    control.until = control.since + *lasting;
    entry->details += (entry->details.empty() ? "for " : ", for ") + format_duration(*lasting);
  }
  return store::set_control(store, control, entry);
}

/// Returns what it changed, in words.
std::string write_gates(flags::FlagStore& flags, const FlagChange& change) {
  std::vector<std::string> gates;
  for (const auto& percentage : {change.percentage_of_actors, change.percentage_of_time}) {
    // Before any write, so that a refused change changes nothing.
    const bool usable = !percentage || (*percentage >= 0 && *percentage <= 100);
    if (!usable) {
      throw ConfigError{fmt::format("a percentage must be from 0 to 100, not {}", *percentage)};
    }
  }
  const bool enables = change.action == FlagChange::Action::enable;
  if (change.actor) {
    require_name("an actor", *change.actor);
    enables ? flags.enable_actor(change.name, *change.actor)
            : flags.disable_actor(change.name, *change.actor);
    gates.push_back("actor " + *change.actor);
  }
  if (change.percentage_of_actors) {
    flags.set_percentage_of_actors(change.name, *change.percentage_of_actors);
    gates.push_back(fmt::format("{}% of actors", *change.percentage_of_actors));
  }
  if (change.percentage_of_time) {
    flags.set_percentage_of_time(change.name, *change.percentage_of_time);
    gates.push_back(fmt::format("{}% of the time", *change.percentage_of_time));
  }
  if (gates.empty()) enables ? flags.enable(change.name) : flags.disable(change.name);
  return fmt::to_string(fmt::join(gates, ", "));
}

}  // namespace

std::int64_t hold(Store& store, const Author& author, Kind kind, const Target& target,
                  std::optional<Duration> lasting) {
  if (target.is_queue && kind != Kind::pause) throw ConfigError{"a queue can only be paused"};
  return set(store, author, {target.is_queue ? Kind::pause_queue : kind, target.name}, lasting,
             author.entry(std::string{to_string(kind)}, target.describe()));
}

std::vector<Kind> holds_on(Store& store, const Target& target) {
  std::vector<Kind> kinds;
  if (!target.is_queue) {
    const Switches switches = read_switches(store, target.name);
    if (switches.dropped > 0) kinds.push_back(Kind::drop);
    if (switches.deferred > 0) kinds.push_back(Kind::defer);
  }
  if (find_control(store, target.is_queue ? Kind::pause_queue : Kind::pause, target.name)) {
    kinds.push_back(Kind::pause);
  }
  return kinds;
}

// The pause goes last: its jobs must find the pace in place, and no switch waiting to drop them.
std::int64_t resume(Store& store, const Author& author, const Target& target,
                    const std::optional<Pace>& pace) {
  require_name("a class or queue name", target.name);
  const Kind pace_kind = target.is_queue ? Kind::pace_queue : Kind::pace;
  std::string details;
  if (pace) {
    set(store, author, {.kind = pace_kind, .target = target.name, .limit = {.rate = pace->rate}},
        {}, {});
    details = pace->rate ? "at " + format_rate(*pace->rate) : "at full speed";
  } else {
    store::clear_control(store, pace_kind, target.name, {});
  }
  if (!target.is_queue) {
    for (const Kind kind : {Kind::drop, Kind::defer})
      store::clear_control(store, kind, target.name, {});
  }
  return store::clear_control(store, target.is_queue ? Kind::pause_queue : Kind::pause, target.name,
                              author.entry("resume", target.describe(), details));
}

Switches read_switches(Store& store, const std::string& class_name) {
  const flags::FlagSet all = store::read_flags(store);
  const auto chance = [&](std::string_view prefix, double if_undefined) {
    const auto found = all.find(std::string{prefix} + class_name);
    return found == all.end() ? if_undefined : found->second.chance();
  };
  return {chance(store::drop_flag_prefix, 0), 1 - chance(store::run_flag_prefix, 1)};
}

std::optional<Control> find_control(Store& store, Kind kind, const std::string& target) {
  for (Control& control : store::read_controls(store)) {
    if (control.kind == kind && control.target == target) return std::move(control);
  }
  return std::nullopt;
}

std::string describe(const Limit& limit) {
  std::vector<std::string> parts;
  if (limit.concurrency) parts.push_back(fmt::format("{} at once", *limit.concurrency));
  if (limit.rate) parts.push_back(format_rate(*limit.rate));
  if (limit.key_argument) {
    parts.push_back(fmt::format("for each value of argument {}", *limit.key_argument));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

std::int64_t set_limit(Store& store, const Author& author, const std::string& class_name,
                       const Limit& limit, std::optional<Duration> lasting) {
  return set(store, author, {.kind = Kind::limit, .target = class_name, .limit = limit}, lasting,
             author.entry("limit", class_name, describe(limit)));
}

std::int64_t clear_limit(Store& store, const Author& author, const std::string& class_name) {
  return store::clear_control(store, Kind::limit, class_name,
                              author.entry("limit", class_name, "cleared"));
}

std::int64_t change_flag(Store& store, const Author& author, const FlagChange& change) {
  using enum FlagChange::Action;
  flags::FlagStore flags{store.database};
  store::AuditEntry entry = author.entry("flag remove", change.name);
  if (change.action == remove) {
    flags.remove(change.name);
  } else {
    entry.action = change.action == enable ? "flag enable" : "flag disable";
    entry.details = write_gates(flags, change);
  }
  // The note on a switch no longer tells the truth, and its expiry would undo this change.
  for (const auto& [prefix, kind] : {std::pair{store::drop_flag_prefix, Kind::drop},
                                     std::pair{store::run_flag_prefix, Kind::defer}}) {
    if (change.name.starts_with(prefix)) {
      return store::clear_control(store, kind, change.name.substr(prefix.size()), entry,
                                  store::SwitchFlag::keep);
    }
  }
  return store::record_change(store, entry);
}

Rollout await_rollout(Store& store, std::int64_t version) {
  for (const SteadyTime deadline = steady_now() + 3s;; std::this_thread::sleep_for(50ms)) {
    Rollout rollout;
    for (const FleetMember& member : read_fleet(store)) {
      if (member.is_ruby() || !member.alive) continue;
      (member.status.controls_version >= version ? rollout.applied : rollout.pending)
          .push_back(member.info.identity);
    }
    if (rollout.pending.empty() || steady_now() >= deadline) return rollout;
  }
}

}  // namespace interlock::admin

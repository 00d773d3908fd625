#include "admin/controls.hpp"

#include <algorithm>
#include <thread>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "admin/fleet.hpp"
#include "flags/flag_store.hpp"
#include "store/clock.hpp"
#include "support/rate.hpp"
#include "support/spelling.hpp"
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
    if (percentage) flags::require_percentage(*percentage);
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

std::string_view effect_of(Kind kind) {
  if (kind == Kind::drop) return "dropped";
  return kind == Kind::defer ? "deferred" : "parked";
}

std::int64_t hold(Store& store, const Author& author, Kind kind, const Target& target,
                  std::optional<Duration> lasting) {
  if (target.is_queue && kind != Kind::pause) throw ConfigError{"a queue can only be paused"};
  return set(store, author, {target.is_queue ? Kind::pause_queue : kind, target.name}, lasting,
             author.entry(std::string{to_string(kind)}, target.describe()));
}

std::vector<Kind> holds_on(Store& store, const Target& target) {
  std::vector<Kind> kinds;
  if (!target.is_queue) {
    for (const store::Switch& each : active_switches(store, target.name))
      kinds.push_back(each.kind);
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

std::vector<store::Switch> active_switches(Store& store,
                                           const std::optional<std::string>& class_name) {
  std::vector<store::Switch> switches = store::switches_among(store::read_flags(store));
  std::erase_if(switches, [&](const store::Switch& each) {
    return each.share() <= 0 || (class_name && each.class_name != *class_name);
  });
  return switches;
}

std::vector<Control> active_controls(Store& store) {
  const std::vector<Control> controls = store::read_controls(store);
  std::vector<Control> active;
  // For a switch the flag decides, and a control only says who set it.
  for (const store::Switch& each : active_switches(store)) {
    active.push_back(find_control(controls, each.kind, each.class_name)
                         .value_or(Control{each.kind, each.class_name}));
  }
  std::ranges::copy_if(controls, std::back_inserter(active), [](const Control& control) {
    using enum Control::Kind;
    return control.kind == pause || control.kind == pause_queue || control.kind == limit;
  });
  return active;
}

std::optional<Control> find_control(std::span<const Control> controls, Kind kind,
                                    std::string_view target) {
  for (const Control& control : controls) {
    if (control.kind == kind && control.target == target) return control;
  }
  return std::nullopt;
}

std::optional<Control> find_control(Store& store, Kind kind, const std::string& target) {
  return find_control(store::read_controls(store), kind, target);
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
  if (const auto changed = store::Switch::of({change.name})) {
    return store::clear_control(store, changed->kind, changed->class_name, entry,
                                store::SwitchFlag::keep);
  }
  return store::record_change(store, entry);
}

std::string describe(const Rollout& rollout) {
  const auto& [applied, pending] = rollout;
  const std::int64_t servers = std::ssize(applied) + std::ssize(pending);
  if (servers == 0) return "No server is running; any that starts will apply it.";
  std::string text =
      fmt::format("Applied by {} of {}", applied.size(), count_of(servers, "server"));
  if (!pending.empty()) text += fmt::format("; no answer yet from {}", fmt::join(pending, ", "));
  return printable(text) + '.';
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

#pragma once

// Switches, pauses, limits and flags. Each change is recorded in the audit log, and returns the
// version of the controls that `await_rollout` waits for.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "admin/audit.hpp"
#include "store/switches.hpp"

namespace interlock::admin {

using store::Control;

/// A class, or a whole queue.
struct Target {
  std::string describe() const { return is_queue ? "queue " + name : name; }

  std::string name;
  bool is_queue = false;
};

/// What `drop`, `defer` or `pause` does to a job, such as `dropped`.
std::string_view effect_of(Control::Kind kind);

/// Sets `drop`, `defer` or `pause`; only the last applies to a queue.
std::int64_t hold(Store& store, const Author& author, Control::Kind kind, const Target& target,
                  std::optional<Duration> lasting);

/// How fast jobs start after a pause. Without a rate, as fast as the servers can run them.
struct Pace {
  std::optional<Rate> rate;
};

/// Those of `drop`, `defer` and `pause` that `resume` would clear.
std::vector<Control::Kind> holds_on(Store& store, const Target& target);
/// Without a pace, the servers' own applies. Once they have applied this, call `bring_forward`.
std::int64_t resume(Store& store, const Author& author, const Target& target,
                    const std::optional<Pace>& pace);

/// Those that turn any jobs away; of all classes, if none is named.
std::vector<store::Switch> active_switches(Store& store,
                                           const std::optional<std::string>& class_name = {});
/// Every switch, pause and limit that operators have set. A switch that was set as a flag has only
/// its kind and its target.
std::vector<Control> active_controls(Store& store);

std::optional<Control> find_control(std::span<const Control> controls, Control::Kind kind,
                                    std::string_view target);
std::optional<Control> find_control(Store& store, Control::Kind kind, const std::string& target);

/// Such as `3 at once, 10/s, for each value of argument 0`.
std::string describe(const Limit& limit);
/// Replaces the operator's limit on a class.
std::int64_t set_limit(Store& store, const Author& author, const std::string& class_name,
                       const Limit& limit, std::optional<Duration> lasting);
std::int64_t clear_limit(Store& store, const Author& author, const std::string& class_name);

/// With an actor or a percentage, only that gate changes.
struct FlagChange {
  enum class Action { enable, disable, remove };

  std::string name;
  Action action;
  std::optional<std::string> actor{};
  std::optional<double> percentage_of_actors{};
  std::optional<double> percentage_of_time{};
};

/// Throws Error for a name whose key is for other data.
std::int64_t change_flag(Store& store, const Author& author, const FlagChange& change);

/// The identities of the live servers.
struct Rollout {
  std::vector<std::string> applied;
  std::vector<std::string> pending;
};

/// Such as `Applied by 2 of 3 servers.`
std::string describe(const Rollout& rollout);

/// Waits until every live server enforces `version`, but no longer than a few seconds.
Rollout await_rollout(Store& store, std::int64_t version);

}  // namespace interlock::admin

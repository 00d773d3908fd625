#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/options.hpp>

#include "flags/flag.hpp"
#include "store/store.hpp"

namespace interlock::store {

/// Something that an operator has set on a class or a queue.
struct Control {
  enum class Kind {
    /// For these two the flag decides; the control says who set it, why and until when.
    drop,
    defer,
    pause,
    pause_queue,
    limit,
    /// The rate at which parked jobs start after a pause; `limit.rate` unset means unpaced.
    pace,
    pace_queue,
  };

  Kind kind;
  /// A class, or for the `_queue` kinds a queue.
  std::string target;
  std::string by{};
  std::string reason{};
  Time since{};
  /// When it ends, by Redis's clock.
  std::optional<Time> until{};
  Limit limit{};

  bool operator==(const Control&) const = default;
};

std::string_view to_string(Control::Kind kind);

/// One change by an operator, or by a server that lifted an expired control.
struct AuditEntry {
  Time time;
  std::string by;
  /// The command's words, such as `drop` or `jobs delete`.
  std::string action;
  std::string target{};
  std::string reason{};
  std::string details{};
};

/// The audit log keeps this many of the newest entries.
inline constexpr std::int64_t audit_length = 10'000;

/// The controls and the flags at one moment.
struct ControlState {
  /// Takes out the controls that have ended by `now`, with their flags, and returns them. They stay
  /// in Redis until a server lifts them, and count for nothing meanwhile.
  std::vector<Control> remove_expired(Time now);
  bool operator==(const ControlState&) const = default;

  std::int64_t version = 0;
  std::vector<Control> controls{};
  flags::FlagSet flags{};
};

/// As stored, with any that have expired.
ControlState read_control_state(Store& store);
/// Those that are in force now.
std::vector<Control> read_controls(Store& store);
flags::FlagSet read_flags(Store& store);

/// Waits for the replicas, so that a failover does not undo what an operator was told is done.
std::int64_t call_confirmed(Store& store, const redis::Command& call);

/// Each write below returns the version that a server reports once it has seen the write.
std::int64_t read_controls_version(Store& store);

/// Replaces any control of the same kind and target, and for a switch sets its flag.
std::int64_t set_control(Store& store, const Control& control,
                         const std::optional<AuditEntry>& entry);

enum class SwitchFlag { remove, keep };
std::int64_t clear_control(Store& store, Control::Kind kind, std::string_view target,
                           const std::optional<AuditEntry>& entry,
                           SwitchFlag flag = SwitchFlag::remove);

/// Clears an expired control, unless somebody has changed it meanwhile. Returns whether it did.
bool lift_control(Store& store, const Control& control, const AuditEntry& entry);

/// For a change that is not a control, such as a flag. Call it after the change.
std::int64_t record_change(Store& store, const AuditEntry& entry);

/// The newest first.
std::vector<AuditEntry> read_audit(Store& store, std::int64_t most);

}  // namespace interlock::store

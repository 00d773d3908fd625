#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "store/controls.hpp"

namespace interlock::admin {

using store::Store;

/// Takes the number of jobs that one step of a bulk change has changed.
using Tally = std::function<void(std::int64_t)>;

/// An entry for the audit log, and whoever watches that change being made.
struct Change : store::AuditEntry {
  Tally watcher;
};

/// Who makes a change, and why.
struct Author {
  Change entry(std::string action, std::string target, std::string details = "") const;

  std::string name;
  std::string reason{};
  /// If set, it hears of each step of their bulk changes.
  Tally watcher{};
};

/// Runs a bulk change and records its total, also if it fails midway. One that takes a while is
/// recorded as begun too, in case this process is killed. `Interrupted` ends it. Returns the total.
std::int64_t audited(Store& store, const Change& entry,
                     const std::function<void(const Tally&)>& change);

}  // namespace interlock::admin

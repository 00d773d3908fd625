#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "store/controls.hpp"

namespace interlock::admin {

using store::Store;

/// Who makes a change, and why.
struct Author {
  store::AuditEntry entry(std::string action, std::string target, std::string details = "") const;

  std::string name;
  std::string reason{};
};

/// Takes the number of jobs that one step of a bulk change has changed.
using Tally = std::function<void(std::int64_t)>;

/// Runs a bulk change and records its total, also if it fails midway. One that takes a while is
/// recorded as begun too, in case this process is killed. Returns the total.
std::int64_t audited(Store& store, const store::AuditEntry& entry,
                     const std::function<void(const Tally&)>& change);

}  // namespace interlock::admin

#pragma once

// The jobs that only an Interlock server would ever run: those that are parked, and those that a
// dead server left in flight.

#include <cstdint>
#include <set>
#include <string>

#include "admin/audit.hpp"

namespace interlock::admin {

struct Stranded {
  std::int64_t parked = 0;
  std::int64_t orphaned = 0;
};

/// Servers whose heartbeat has not run out. They keep their jobs, and may park more.
std::set<std::string> live_servers(Store& store);

Stranded find_stranded(Store& store);

/// Returns them to the front of their queues, in order and in bounded steps.
Stranded release_stranded(Store& store, const Author& author);

}  // namespace interlock::admin

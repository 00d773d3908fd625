#pragma once

#include <functional>

#include "clickhouse/mirror/source_table.hpp"
#include "clickhouse/site.hpp"

namespace interlock::clickhouse {

/// Whether the statement gave up on a lock, and may work later.
bool is_lock_conflict(const postgres::Refused& refusal);

/// Calls `read` in the caller's transaction, with the table locked against changes of its schema,
/// and then gives the lock back. If somebody else is in the way, it lets go and starts over:
/// waiting for one partition while holding another could make the application a deadlock's victim.
void read_locked(const Site& site, postgres::Connection& postgres, const SourceTable& source,
                 const Observer& observer, const std::function<void()>& read);

}  // namespace interlock::clickhouse

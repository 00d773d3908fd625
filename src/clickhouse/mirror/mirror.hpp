#pragma once

// A trigger records the key of each row that changes. A run takes those keys, reads the rows as
// they are by then, and inserts them, or a deletion for a key that is gone. Batches are read in
// turn and carry rising versions, so the order and the number of their inserts do not matter.
//
// Changes that fire no trigger, such as TRUNCATE, show in PostgreSQL's catalog. The table is then
// copied again, and the rows with an earlier version are removed.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "clickhouse/sync/sync.hpp"

namespace interlock::clickhouse {

/// These two are for a caller that is a registered writer.
void set_up_mirror(const Site& site, const std::string& name, const Observer& observer);
SyncResult run_mirror(const Site& site, const std::string& name, const StopCheck& should_stop,
                      const Observer& observer);

/// These two leave the sending to the next run.
void restart_mirror_copy(const Site& site, const std::string& name);
void requeue_rejected_keys(const Site& site, const std::string& name);

/// The options need not have the mirror any more.
void remove_mirror(const Site& site, const std::string& name, const Observer& observer);

MirrorComparison compare_mirror(const Site& site, const std::string& name,
                                const Observer& observer);

/// Whether each difference is a row that does not fit, which a new copy would not mend.
bool are_all_set_aside(const MirrorComparison& found);

/// Throws what a run would, and changes nothing. Returns a warning, if there is cause for one.
std::optional<std::string> check_mirror(const Site& site, const std::string& name);

struct MirrorBacklog {
  /// Quoted for SQL.
  std::string events_table;
  std::optional<std::int64_t> rows_to_copy;
};

/// Throws Error if the mirror is not installed as its options say.
MirrorBacklog mirror_backlog(postgres::Connection& postgres, const std::string& name,
                             const SyncOptions& options);
std::vector<std::string> installed_mirrors(postgres::Connection& postgres);

}  // namespace interlock::clickhouse

#pragma once

// What syncs of events and mirrors have in common.

#include <cstdint>
#include <functional>
#include <string>

#include "clickhouse/site.hpp"

namespace interlock::clickhouse {

/// Is asked after each batch, with the number of its rows.
using StopCheck = std::function<bool(std::int64_t rows)>;

/// Throws ConfigError if there is none of that name, or if it gets in the way of another.
const SyncOptions& sync_named(const Options& options, const std::string& name);

/// How many jobs share a sync. A mirror's batches have to be read in turn.
inline int workers_of(const SyncOptions& sync) {
  return sync.mirror.empty() ? sync.workers : 1;
}

/// One worker's share, for a caller that is a registered writer.
SyncResult run_sync(Site& site, const std::string& name, int worker, int workers,
                    const StopCheck& should_stop, const Observer& observer);

/// Whether some process with this Redis has run a sync, whatever this one's options say.
bool may_have_syncs(Site& site);

/// Sends every open batch of every sync, dead workers' too. For the holder of a pause.
/// With `on_refusal`, a table whose batch ClickHouse refuses is reported there and passed over.
void settle_syncs(Site& site, const Client& client,
                  const std::function<void(const Error&)>& on_refusal = {});

inline void operator+=(SyncResult& total, const SyncResult& more) {
  total.records_inserted += more.records_inserted;
  total.records_rejected += more.records_rejected;
  total.records_deleted += more.records_deleted;
}

}  // namespace interlock::clickhouse

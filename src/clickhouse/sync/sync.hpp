#pragma once

// Rows go from PostgreSQL to ClickHouse in three steps. One transaction deletes events and freezes
// their rows as a batch. The batch is inserted, with a token by which ClickHouse knows a repeat.
// Then it is deleted. After a crash at any point, the same bytes are sent again.

#include <functional>
#include <string>

#include "clickhouse/site.hpp"

namespace interlock::clickhouse {

/// Throws ConfigError if there is none of that name.
const SyncOptions& sync_named(const Options& options, const std::string& name);

/// One worker's share, for a caller that is a registered writer. It asks `should_stop` after each
/// batch, with the number of its rows.
SyncResult run_sync(Site& site, const std::string& name, int worker, int workers,
                    const std::function<bool(std::int64_t rows)>& should_stop);
/// For such a caller too.
SyncResult retry_rejected_rows(Site& site, const std::string& name);

/// Sends every open batch of every sync, dead workers' too. For the holder of a pause.
/// With `on_refusal`, a table whose batch ClickHouse refuses is reported there and passed over.
void settle_syncs(Site& site, const Client& client,
                  const std::function<void(const Error&)>& on_refusal = {});

Status::Sync sync_status(Site& site, const std::string& name);

inline void operator+=(SyncResult& total, const SyncResult& more) {
  total.records_inserted += more.records_inserted;
  total.records_rejected += more.records_rejected;
}

}  // namespace interlock::clickhouse

#pragma once

#include <string>

#include <interlock/clickhouse_syncs.hpp>
#include <interlock/setting.hpp>

namespace interlock::clickhouse {

/// Applies an entry of `clickhouse.syncs`.
void read_sync(const Setting& entry, SyncOptions& sync);
/// Throws ConfigError for options that cannot work.
void check_sync_options(const std::string& name, const SyncOptions& sync);

}  // namespace interlock::clickhouse

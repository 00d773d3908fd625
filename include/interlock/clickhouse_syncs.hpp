#pragma once

// The options and results of syncs from PostgreSQL. <interlock/clickhouse.hpp> includes this.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <interlock/time.hpp>

namespace interlock::clickhouse {

/// Moves rows from PostgreSQL into a ClickHouse table, each exactly once.
struct SyncOptions {
  /// A PostgreSQL table with a row for each thing to send. The sync deletes the rows that it takes.
  std::string events;
  /// Reads one batch of those rows as `events`, and returns columns named like those of `table`.
  std::string query = "SELECT * FROM events";
  std::string table;
  int workers = 1;
  /// The most events that one transaction takes.
  std::int64_t batch_size = 100'000;
  Duration time_budget = std::chrono::minutes{2};
  std::string cron = "*/3 * * * *";
};

struct SyncResult {
  std::int64_t records_inserted = 0;
  std::int64_t records_rejected = 0;
  bool reached_end_of_table = false;
};

struct SyncStatus {
  std::string name;
  std::int64_t pending_events = 0;
  std::int64_t open_batches = 0;
  std::int64_t rejected_rows = 0;
  /// Why the figures could not be read, or else why the last row was rejected.
  std::optional<std::string> problem{};
  /// No unsent event is older than this. Unset if some wait and no run has reached the end yet.
  std::optional<Duration> lag{};
};

struct MirrorComparison;

}  // namespace interlock::clickhouse

#pragma once

// The options and results of syncs from PostgreSQL. <interlock/clickhouse.hpp> includes this.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <interlock/time.hpp>

namespace interlock::clickhouse {

/// Moves rows from PostgreSQL into a ClickHouse table. It has either `events` or `mirror`.
struct SyncOptions {
  /// A PostgreSQL table with a row for each thing to send. The sync deletes the rows that it takes.
  std::string events{};
  /// Reads one batch of those rows as `events`, and returns columns named like those of `table`.
  std::string query = "SELECT * FROM events";
  std::string table;
  int workers = 1;
  /// The most events that one transaction takes.
  std::int64_t batch_size = 100'000;
  Duration time_budget = std::chrono::minutes{2};
  std::string cron = "*/3 * * * *";
  /// A PostgreSQL table whose inserts, updates and deletes `table` follows.
  std::string mirror{};
  /// Columns that the mirror leaves out.
  std::vector<std::string> exclude{};
};

struct SyncResult {
  std::int64_t records_inserted = 0;
  std::int64_t records_rejected = 0;
  bool reached_end_of_table = false;
  /// The keys that a mirror no longer found in PostgreSQL.
  std::int64_t records_deleted = 0;
};

struct SyncStatus {
  std::string name;
  std::int64_t pending_events = 0;
  std::int64_t open_batches = 0;
  std::int64_t rejected_rows = 0;
  /// Why it is failing, or else why the last row was rejected.
  std::optional<std::string> problem{};
  /// No unsent event is older than this. Unset if some wait and no run has reached the end yet.
  std::optional<Duration> lag{};
  /// Whether its last run failed, or the figures could not be read.
  bool is_failing = false;
  /// While a mirror copies its table, about how many rows are left.
  std::optional<std::int64_t> rows_to_copy{};
};

/// The operator's word on a batch that ClickHouse may or may not have.
enum class BatchOutcome { applied, not_applied };

/// A mirror against its table in PostgreSQL.
struct MirrorComparison {
  bool matches() const { return missing == 0 && unexpected == 0 && different == 0; }

  /// The rows that are equal on both sides.
  std::int64_t rows = 0;
  std::int64_t missing = 0;
  std::int64_t unexpected = 0;
  std::int64_t different = 0;
  /// Rows that could not be judged, because they changed during the comparison.
  std::int64_t in_flight = 0;
  std::vector<std::string> examples{};
};

}  // namespace interlock::clickhouse

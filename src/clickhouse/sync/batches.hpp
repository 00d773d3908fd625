#pragma once

// The batches that are stored in PostgreSQL and not yet known to have landed.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/clickhouse_syncs.hpp>
#include <interlock/postgres.hpp>

#include "clickhouse/sync/destination.hpp"

namespace interlock::clickhouse {

/// A batch stays open, because ClickHouse refused it or might take it twice.
class BatchRefused : public Error {
 public:
  using Error::Error;
};

/// Those of one table, whichever sync stored them.
class OpenBatches {
 public:
  OpenBatches(postgres::Connection& postgres, const Destination& destination)
      : postgres_{postgres}, destination_{destination} {}

  /// Within the caller's transaction. `columns` is a list for SQL.
  void store(const std::string& sync, std::string_view columns, std::string_view lines);
  /// Call this last in that transaction, and commit at once: other workers wait until then.
  void take_turn();

  /// The oldest goes first, and they go one at a time, so none pushes another out of the table's
  /// deduplication window.
  void send_all() const;
  /// Deletes the oldest, or lets it be sent. Throws Error unless its outcome is in doubt.
  void assume(BatchOutcome outcome) const;

 private:
  postgres::Result lock_oldest() const;
  std::optional<std::string> risk_of_repeating(postgres::Row batch) const;
  void send(std::int64_t batch) const;

  postgres::Connection& postgres_;
  const Destination& destination_;
  std::vector<std::int64_t> stored_ids_;
};

std::vector<TableName> tables_with_open_batches(postgres::Connection& postgres);
std::int64_t count_open_batches(postgres::Connection& postgres, const std::string& sync);

/// The names in a list that `quote_names` has made.
std::vector<std::string> names_in(std::string_view column_list);

}  // namespace interlock::clickhouse

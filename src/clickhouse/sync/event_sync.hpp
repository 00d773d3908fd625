#pragma once

// Rows go from PostgreSQL to ClickHouse in three steps. One transaction deletes events and stores
// their rows as a batch. The batch is inserted, with a token by which ClickHouse knows a repeat.
// Then it is deleted. After a crash at any point, the same bytes are sent again.

#include <memory>
#include <string>

#include "clickhouse/sync/batches.hpp"
#include "clickhouse/sync/event_query.hpp"
#include "clickhouse/sync/lines.hpp"
#include "clickhouse/sync/sync.hpp"

namespace interlock::clickhouse {

/// One run of a sync that has an events table. No migration can change its tables while the caller
/// is a registered writer.
class EventSync {
 public:
  /// Changes nothing. Throws Error, with the remedy, if the sync cannot be right.
  EventSync(const Site& site, const std::string& name);

  SyncResult run(int worker, int workers, const StopCheck& should_stop);
  SyncResult retry_rejected();
  void assume(BatchOutcome outcome);

 private:
  /// Hands some rows to a batcher, and returns false if it has none left.
  using Supply = std::function<bool(const LineHandler& add)>;

  /// Stores and sends all that `supply` has, in one transaction for each call of it.
  SyncResult move(const RowFormat& format, const Supply& supply, const StopCheck& should_stop);
  /// For rows that were set aside when the query returned these columns, if they can still be sent.
  std::optional<RowFormat> format_of(std::string_view column_list) const;

  std::string name_;
  const SyncOptions& options_;
  std::shared_ptr<postgres::Connection> postgres_;
  Destination destination_;
  EventQuery query_;
  RowFormat format_;
  OpenBatches batches_;
};

}  // namespace interlock::clickhouse

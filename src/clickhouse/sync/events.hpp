#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <interlock/clickhouse.hpp>
#include <interlock/postgres.hpp>

#include "clickhouse/sync/destination.hpp"

namespace interlock::clickhouse {

/// One worker's pass over an events table.
///
/// It goes by the rows' places on disk, so the table needs no key and no index. An event is deleted
/// as it is taken, so one that commits late is simply there for the next pass. The workers share
/// the table in stripes of pages, and so do not wait for each other's locks.
class Events {
 public:
  /// Throws Error if the table or the query is unfit.
  Events(postgres::Connection& postgres, const SyncOptions& options, int worker, int workers);

  /// What the query returns.
  const std::vector<SourceColumn>& columns() const { return columns_; }
  /// Deletes the next batch of events, in the caller's transaction, and hands over the query's rows
  /// for them. Returns false at the end of the table.
  bool take(const std::function<void(std::string_view copied)>& each_row);

 private:
  struct Stripe {
    std::string table;
    /// Tuple ids: the last one that was taken, and the first of the next stripe.
    std::string after;
    std::string end;
  };
  std::string with_events(std::string_view rows) const;
  void describe_query(const std::string& table);

  postgres::Connection& postgres_;
  std::string query_;
  std::int64_t batch_size_;
  bool has_processed_flag_ = false;
  /// The table's own, for SQL. A partition that was attached may have them in another order.
  std::string event_columns_;
  std::vector<SourceColumn> columns_;
  /// The last one is next.
  std::vector<Stripe> stripes_;
};

std::int64_t count_pending_events(postgres::Connection& postgres, const SyncOptions& options);

}  // namespace interlock::clickhouse

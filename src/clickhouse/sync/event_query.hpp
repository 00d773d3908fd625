#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <interlock/clickhouse_syncs.hpp>
#include <interlock/postgres.hpp>

#include "clickhouse/sync/row_format.hpp"

namespace interlock::clickhouse {

/// A sync's query, which turns events into rows.
class EventQuery {
 public:
  /// Throws Error if the events table or the query is unfit.
  EventQuery(postgres::Connection& postgres, const SyncOptions& options,
             bool table_takes_processed);

  /// Quoted for SQL.
  const std::string& table() const { return table_; }
  /// What the query returns.
  const std::vector<SourceColumn>& columns() const { return columns_; }
  /// A statement that runs the DELETE, and returns the rows for the events that it took.
  std::string taking(std::string_view deletion) const;

  /// The names of those columns change with the tables that the query reads.
  std::vector<std::string> column_names_now(postgres::Connection& postgres) const;

 private:
  std::string reading_all() const;
  std::string with_events(std::string_view rows) const;

  std::string table_;
  std::string query_;
  std::string unsent_condition_;
  /// The table's own, for SQL. A partition that was attached may have them in another order.
  std::string event_columns_;
  std::vector<SourceColumn> columns_;
};

}  // namespace interlock::clickhouse

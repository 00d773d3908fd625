#pragma once

// A sync's tables in PostgreSQL: the batches that are frozen and not yet known to have landed, and
// the rows that were set aside.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/clickhouse.hpp>
#include <interlock/postgres.hpp>

#include "clickhouse/sync/destination.hpp"

namespace interlock::clickhouse {

/// ClickHouse itself refused a frozen batch, which stays open.
class BatchRefused : public Error {
 public:
  using Error::Error;
};

void install_sync_tables(postgres::Connection& postgres);
bool has_sync_tables(postgres::Connection& postgres);

/// A transaction in which PostgreSQL prints values as Field expects, whatever the role's settings.
class SyncTransaction : public postgres::Transaction {
 public:
  explicit SyncTransaction(postgres::Connection& postgres);
};

/// Turns rows into frozen batches of bounded size, within the caller's transaction.
class Freezer {
 public:
  Freezer(postgres::Connection& postgres, std::string sync, const Table& table, Fitting& fitting);

  /// A row of COPY's text format, without its newline.
  void add(std::string_view copied);
  /// Freezes what is left, and returns the counts since the last call. Commit at once: other
  /// workers wait from here until then.
  SyncResult finish();

 private:
  struct Position {
    std::size_t copied = 0;
    std::size_t converted = 0;
  };
  void freeze();
  void keep_fitting(std::size_t first, std::size_t end, std::string& kept);
  void store(std::string_view lines);
  void store_in_fitting_parts(std::string_view lines);
  void reject(std::string_view copied, std::string_view why);

  postgres::Connection& postgres_;
  std::string sync_;
  const Table& table_;
  Fitting& fitting_;
  std::string copied_;
  std::string converted_;
  /// Where each row begins in those two, and where the last one ends.
  std::vector<Position> starts_{{}};
  std::vector<std::int64_t> stored_ids_;
  SyncResult counts_;
};

/// Sends the frozen batches of one table, whoever froze them, the oldest first. They go one at a
/// time, so no batch leaves the table's deduplication window before it is known to have landed.
void send_open_batches(postgres::Connection& postgres, const Destination& destination);

/// The tables that have open batches.
std::vector<TableName> tables_with_open_batches(postgres::Connection& postgres);

}  // namespace interlock::clickhouse

#pragma once

#include <future>
#include <mutex>
#include <string>

#include "clickhouse/mirror/source_table.hpp"
#include "clickhouse/sync/batcher.hpp"
#include "clickhouse/sync/lines.hpp"
#include "clickhouse/sync/rejects.hpp"

namespace interlock::clickhouse {

/// Inserts a mirror's rows and deletions.
class RowSender {
 public:
  /// With `overlaps`, an insert goes on while the caller reads the next rows.
  RowSender(postgres::Connection& postgres, const std::string& sync, const Destination& destination,
            const SourceTable& source, bool overlaps);
  RowSender(const RowSender&) = delete;
  RowSender& operator=(const RowSender&) = delete;

  /// `rows` have the columns of `select_row`. It records those that it sets aside in the caller's
  /// transaction, and forgets what was set aside earlier for any of the keys.
  /// It works in the background, on one spool at a time.
  [[nodiscard]] std::future<SyncResult> send(Spool rows);
  /// Whoever uses the PostgreSQL connection meanwhile has to hold this.
  std::mutex& postgres_mutex() { return postgres_mutex_; }
  /// Until all that was sent has landed.
  void wait();

 private:
  SyncResult convert_and_insert(const Spool& rows, std::int64_t last_reject);
  void fill_computed_columns();
  void insert(const std::string& columns, std::string_view lines);
  void set_aside(std::string_view copied, std::string_view why);
  void add_deletion(std::string_view copied);
  void flush_deletions();

  const Destination& destination_;
  std::size_t key_size_;
  bool overlaps_;
  std::mutex postgres_mutex_;
  Rejects rejects_;
  RowFormat row_format_;
  RowFormat deletion_format_;
  /// Those of a deletion, and how its line ends.
  std::string deletion_columns_;
  std::string deletion_end_ = "\n";
  Batcher rows_;
  std::string deletions_;
  std::string in_flight_;
  std::future<void> insert_;
};

}  // namespace interlock::clickhouse

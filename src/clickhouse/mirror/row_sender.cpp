#include "clickhouse/mirror/row_sender.hpp"

#include <fmt/format.h>

#include "clickhouse/mirror/target_table.hpp"
#include "support/random.hpp"

namespace interlock::clickhouse {

RowSender::RowSender(postgres::Connection& postgres, const std::string& sync,
                     const Destination& destination, const SourceTable& source, bool overlaps)
    : destination_{destination},
      key_size_{source.key_size},
      overlaps_{overlaps},
      rejects_{postgres, sync},
      row_format_{destination, row_columns(source)},
      deletion_format_{destination, deletion_columns(source)},
      deletion_columns_{deletion_format_.column_list()},
      rows_{destination,
            row_format_,
            {.keep = [this](std::string_view lines) { insert(row_format_.column_list(), lines); },
             .set_aside = [this](auto copied, auto why) { set_aside(copied, why); }}} {
  fill_computed_columns();
}

// A deletion has only a key, and an expression could throw on the zeros in its other columns.
void RowSender::fill_computed_columns() {
  std::vector<std::string> zeros;
  for (const Column& column : deletion_format_.unfilled()) {
    if (column.kind != "DEFAULT" && column.kind != "MATERIALIZED") continue;
    deletion_columns_ += ", " + quote_name(column.name);
    zeros.push_back(fmt::format("defaultValueOfTypeName({}) AS zero_{}", quote_string(column.type),
                                zeros.size()));
  }
  if (zeros.empty()) return;
  deletion_end_ = "\t";
  destination_.client().stream(
      destination_.query(fmt::format("SELECT {} FORMAT TabSeparated", fmt::join(zeros, ", "))),
      [&](std::string_view piece) { deletion_end_ += piece; });
}

std::future<SyncResult> RowSender::send(Spool rows) {
  return std::async(std::launch::async, &RowSender::convert_and_insert, this, std::move(rows),
                    rejects_.last_id());
}

SyncResult RowSender::convert_and_insert(const Spool& rows, std::int64_t last_reject) {
  std::vector<std::string> keys;
  std::int64_t deleted = 0;
  rows.replay([&](std::string_view copied) {
    if (last_reject > 0) keys.emplace_back(first_fields(copied, key_size_));
    if (!first_fields(copied, key_size_ + 2).ends_with('1')) return rows_.add(copied);
    add_deletion(copied);
    ++deleted;
  });
  SyncResult counts = rows_.finish();
  counts.records_deleted = deleted;
  flush_deletions();
  if (!keys.empty()) {
    const std::scoped_lock turn{postgres_mutex_};
    rejects_.forget(keys, last_reject);
  }
  return counts;
}

void RowSender::insert(const std::string& columns, std::string_view lines) {
  wait();
  in_flight_ = lines;
  insert_ = std::async(std::launch::async, [this, &columns] {
    try {
      destination_.send(random_hex(16), columns, in_flight_);
    } catch (const Refused& refusal) {
      if (&columns != &deletion_columns_ || is_transient(refusal)) throw;
      throw Error{
          fmt::format("{} did not take a deletion, which is a row with a key and zeros. Each "
                      "index, projection and materialized view has to accept such a row. {}",
                      destination_.table().name.text(), refusal.what())};
    }
  });
  if (!overlaps_) wait();
}

void RowSender::wait() {
  if (insert_.valid()) insert_.get();
}

// An earlier version would otherwise pass for the row as it is now.
void RowSender::set_aside(std::string_view copied, std::string_view why) {
  add_deletion(copied);
  const std::scoped_lock turn{postgres_mutex_};
  rejects_.add(row_format_.column_list(), copied, why, first_fields(copied, key_size_));
}

// If the key itself does not fit, ClickHouse has no row to delete.
void RowSender::add_deletion(std::string_view copied) {
  const std::string marker = fmt::format("{}\t1", first_fields(copied, key_size_ + 1));
  if (deletion_format_.convert(marker, deletions_)) return;
  deletions_.pop_back();
  deletions_ += deletion_end_;
  if (deletions_.size() >= most_batch_bytes) flush_deletions();
}

void RowSender::flush_deletions() {
  if (deletions_.empty()) return;
  insert(deletion_columns_, deletions_);
  deletions_.clear();
}

}  // namespace interlock::clickhouse

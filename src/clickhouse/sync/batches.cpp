#include "clickhouse/sync/batches.hpp"

#include <thread>
#include <utility>

#include <fmt/format.h>

#include "clickhouse/sync/repeats.hpp"
#include "clickhouse/sync/sync_tables.hpp"

namespace interlock::clickhouse {
namespace {

/// For this long, a batch that cannot be repeated is left to the worker that marked it.
constexpr std::int64_t seconds_to_send = 10;

/// The columns of `lock_oldest`.
struct Oldest {
  static constexpr int id = 0, sync = 1, columns = 2, marks = 3, age = 4;
};

}  // namespace

void OpenBatches::store(const std::string& sync, std::string_view columns, std::string_view lines) {
  const TableName& table = destination_.table().name;
  const postgres::Result stored = postgres_.query(
      "INSERT INTO interlock_clickhouse_batches (sync, target_database, target_table, columns, "
      "rows) VALUES ($1, $2, $3, $4, $5) RETURNING id",
      sync, table.database, table.name, columns, lines);
  stored_ids_.push_back(stored[0].integer(0));
}

// Ids have to be in the order of commits, or a batch that is sent and open could be overtaken.
void OpenBatches::take_turn() {
  postgres_.script("SELECT pg_advisory_xact_lock(hashtext('interlock_clickhouse_batches'), 0)");
  for (const std::int64_t stored : std::exchange(stored_ids_, {})) {
    postgres_.query("UPDATE interlock_clickhouse_batches SET id = DEFAULT WHERE id = $1", stored);
  }
}

postgres::Result OpenBatches::lock_oldest() const {
  const TableName& table = destination_.table().name;
  return postgres_.query(
      "SELECT id, sync, columns, marks, extract(epoch FROM clock_timestamp() - sent_at)::bigint "
      "FROM interlock_clickhouse_batches WHERE target_database = $1 AND target_table = $2 "
      "ORDER BY id LIMIT 1 FOR UPDATE",
      table.database, table.name);
}

std::optional<std::string> OpenBatches::risk_of_repeating(postgres::Row batch) const {
  return clickhouse::risk_of_repeating(
      destination_, {names_in(batch.view(Oldest::columns)), batch.view(Oldest::marks),
                     std::chrono::seconds{batch.integer(Oldest::age)}});
}

void OpenBatches::send_all() const {
  std::optional<std::int64_t> marked_here;
  for (;;) {
    SyncTransaction transaction{postgres_};
    const postgres::Result oldest = lock_oldest();
    if (oldest.empty()) return;
    const postgres::Row batch = oldest[0];
    const std::int64_t id = batch.integer(Oldest::id);
    if (batch.is_null(Oldest::marks)) {
      // Anybody else who finds the marks has to assume that it has been sent.
      postgres_.query(
          "UPDATE interlock_clickhouse_batches SET marks = $2, sent_at = clock_timestamp() "
          "WHERE id = $1",
          id, read_marks(destination_));
      transaction.commit();
      marked_here = id;
      continue;
    }
    const bool is_fresh = batch.integer(Oldest::age) < seconds_to_send;
    const auto risk = is_fresh && marked_here == id ? std::nullopt : risk_of_repeating(batch);
    if (!risk) {
      send(id);
    } else if (!is_fresh) {
      throw BatchRefused{fmt::format(
          "batch {} for {} may have landed, and could count twice if it were sent again: {}. Look "
          "for its rows, which PostgreSQL has in interlock_clickhouse_batches, and then run "
          "`interlock clickhouse sync {} --assume applied` or `--assume not-applied`",
          id, destination_.table().name.text(), *risk, batch.view(Oldest::sync))};
    }
    transaction.commit();
    if (risk) std::this_thread::sleep_for(std::chrono::milliseconds{100});
  }
}

void OpenBatches::send(std::int64_t batch) const {
  const postgres::Result taken = postgres_.query(
      "DELETE FROM interlock_clickhouse_batches WHERE id = $1 RETURNING token, columns, rows",
      batch);
  try {
    destination_.send(taken[0].view(0), taken[0].view(1), taken[0].view(2));
  } catch (const Refused& cause) {
    constexpr int too_many_parts = 252;
    throw BatchRefused{
        fmt::format("batch {} for {} stays open, and holds up the later ones: {}{}", batch,
                    destination_.table().name.text(), cause.what(),
                    cause.code() == too_many_parts
                        ? ". If it touches too many partitions, raise the deduplication window "
                          "of the table and of its views' targets to twice their number"
                        : "")};
  }
}

void OpenBatches::assume(BatchOutcome outcome) const {
  SyncTransaction transaction{postgres_};
  const postgres::Result oldest = lock_oldest();
  if (oldest.empty() || oldest[0].is_null(Oldest::marks) || !risk_of_repeating(oldest[0])) {
    throw Error{fmt::format("no batch for {} is in doubt, so there is nothing to assume",
                            destination_.table().name.text())};
  }
  postgres_.query(outcome == BatchOutcome::applied
                      ? "DELETE FROM interlock_clickhouse_batches WHERE id = $1"
                      : "UPDATE interlock_clickhouse_batches SET marks = NULL WHERE id = $1",
                  oldest[0].integer(Oldest::id));
  transaction.commit();
}

std::vector<TableName> tables_with_open_batches(postgres::Connection& postgres) {
  std::vector<TableName> tables;
  if (!has_sync_tables(postgres)) return tables;
  for (const postgres::Row row : postgres.query(
           "SELECT DISTINCT target_database, target_table FROM interlock_clickhouse_batches")) {
    tables.push_back({row.text(0), row.text(1)});
  }
  return tables;
}

std::int64_t count_open_batches(postgres::Connection& postgres, const std::string& sync) {
  return postgres
      .query("SELECT count(*) FROM interlock_clickhouse_batches WHERE sync = $1", sync)[0]
      .integer(0);
}

std::vector<std::string> names_in(std::string_view column_list) {
  std::vector<std::string> names;
  for (const Token& token : tokenize(column_list)) {
    if (token.is_name()) names.push_back(token.name());
  }
  return names;
}

}  // namespace interlock::clickhouse

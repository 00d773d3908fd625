#include "clickhouse/sync/batches.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "postgres/schema.hpp"

namespace interlock::clickhouse {
namespace {

/// Well within one block, which ClickHouse stores whole or not at all.
constexpr std::size_t most_bytes = std::size_t{8} << 20;
constexpr std::size_t most_rows = 250'000;

constexpr std::array schema_steps{R"(
  CREATE TABLE interlock_clickhouse_batches (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    token uuid NOT NULL DEFAULT gen_random_uuid(),
    sync text NOT NULL,
    target_database text NOT NULL,
    target_table text NOT NULL,
    columns text NOT NULL,
    rows text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
  );
  ALTER TABLE interlock_clickhouse_batches ALTER rows SET STORAGE EXTERNAL;
  CREATE TABLE interlock_clickhouse_rejects (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sync text NOT NULL,
    columns text NOT NULL,
    line text NOT NULL,
    error text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
  ))"};
constexpr postgres::Schema schema{"clickhouse", schema_steps};

}  // namespace

bool has_sync_tables(postgres::Connection& postgres) {
  return postgres::installed_version(postgres, schema) > 0;
}

void install_sync_tables(postgres::Connection& postgres) {
  postgres::install(postgres, schema);
}

// A batch must be on disk before it is sent. The timeouts free what a frozen process has locked.
SyncTransaction::SyncTransaction(postgres::Connection& postgres)
    : Transaction{postgres, "ISOLATION LEVEL READ COMMITTED"} {
  postgres.script(
      "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL bytea_output = 'hex';"
      "SET LOCAL extra_float_digits = 1; SET LOCAL jit = off; SET LOCAL work_mem = '32MB';"
      "SET LOCAL idle_in_transaction_session_timeout = '5min'; SET LOCAL lock_timeout = '2min';"
      "SELECT set_config('synchronous_commit', 'local', true)"
      " WHERE current_setting('synchronous_commit') = 'off'");
}

Freezer::Freezer(postgres::Connection& postgres, std::string sync, const Table& table,
                 Fitting& fitting)
    : postgres_{postgres}, sync_{std::move(sync)}, table_{table}, fitting_{fitting} {}

void Freezer::add(std::string_view copied) {
  if (const auto why = fitting_.convert(copied, converted_)) return reject(copied, *why);
  copied_ += copied;
  starts_.push_back({copied_.size(), converted_.size()});
  if (converted_.size() >= most_bytes || starts_.size() > most_rows) freeze();
}

SyncResult Freezer::finish() {
  freeze();
  // Ids have to be in the order of commits, or a batch that is sent and open could be overtaken.
  postgres_.script("SELECT pg_advisory_xact_lock(hashtext('interlock_clickhouse_batches'), 0)");
  for (const std::int64_t id : std::exchange(stored_ids_, {})) {
    postgres_.query("UPDATE interlock_clickhouse_batches SET id = DEFAULT WHERE id = $1", id);
  }
  return std::exchange(counts_, {});
}

void Freezer::freeze() {
  if (starts_.size() == 1) return;
  if (fitting_.objection(converted_)) {
    std::string kept;
    keep_fitting(0, starts_.size() - 1, kept);
    if (!kept.empty()) store_in_fitting_parts(kept);
  } else {
    store(converted_);
    counts_.records_inserted += std::ssize(starts_) - 1;
  }
  copied_.clear();
  converted_.clear();
  starts_.resize(1);
}

void Freezer::store(std::string_view lines) {
  const postgres::Result stored = postgres_.query(
      "INSERT INTO interlock_clickhouse_batches (sync, target_database, target_table, columns, "
      "rows) VALUES ($1, $2, $3, $4, $5) RETURNING id",
      sync_, table_.name.database, table_.name.name, fitting_.columns(), lines);
  stored_ids_.push_back(stored[0].integer(0));
}

// Lines that each fit can still touch too many partitions together.
void Freezer::store_in_fitting_parts(std::string_view lines) {
  const std::size_t first_end = lines.find('\n');
  if (first_end + 1 == lines.size() || !fitting_.objection(lines)) return store(lines);
  const std::size_t middle = lines.rfind('\n', std::max(first_end, lines.size() / 2 - 1)) + 1;
  store_in_fitting_parts(lines.substr(0, middle));
  store_in_fitting_parts(lines.substr(middle));
}

void Freezer::keep_fitting(std::size_t first, std::size_t end, std::string& kept) {
  const auto [from, to] = std::pair{starts_[first], starts_[end]};
  const auto lines =
      std::string_view{converted_}.substr(from.converted, to.converted - from.converted);
  const std::optional<std::string> why = fitting_.objection(lines);
  if (!why) {
    kept += lines;
    counts_.records_inserted += static_cast<std::int64_t>(end - first);
  } else if (end - first == 1) {
    reject(std::string_view{copied_}.substr(from.copied, to.copied - from.copied), *why);
  } else {
    keep_fitting(first, (first + end) / 2, kept);
    keep_fitting((first + end) / 2, end, kept);
  }
}

void Freezer::reject(std::string_view copied, std::string_view why) {
  postgres_.query(
      "INSERT INTO interlock_clickhouse_rejects (sync, columns, line, error) VALUES ($1, $2, $3, "
      "$4)",
      sync_, fitting_.columns(), copied, why);
  ++counts_.records_rejected;
}

void send_open_batches(postgres::Connection& postgres, const Destination& destination) {
  const TableName& table = destination.table().name;
  for (;;) {
    SyncTransaction transaction{postgres};
    const postgres::Result taken = postgres.query(
        "DELETE FROM interlock_clickhouse_batches WHERE id = (SELECT id FROM "
        "interlock_clickhouse_batches WHERE target_database = $1 AND target_table = $2 ORDER BY id "
        "LIMIT 1 FOR UPDATE) RETURNING id, token, columns, rows",
        table.database, table.name);
    if (taken.empty()) return;
    try {
      destination.send(taken[0].view(1), taken[0].view(2), taken[0].view(3));
    } catch (const Refused& cause) {
      constexpr int too_many_parts = 252;
      throw BatchRefused{
          fmt::format("batch {} for {} stays open, and holds up the later ones: {}{}",
                      taken[0].view(0), table.text(), cause.what(),
                      cause.code() == too_many_parts
                          ? ". If it touches too many partitions, raise the deduplication window "
                            "of the table and of its views' targets to twice their number"
                          : "")};
    }
    transaction.commit();
  }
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

}  // namespace interlock::clickhouse

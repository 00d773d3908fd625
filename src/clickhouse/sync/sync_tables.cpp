#include "clickhouse/sync/sync_tables.hpp"

#include <array>

#include "postgres/schema.hpp"

namespace interlock::clickhouse {
namespace {

constexpr const char* batches_and_rejects = R"(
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
  ))";

// Of the batches that are open already, only each table's oldest can have been sent. A crash
// or a failover empties the unlogged table, and so makes mirrors copy again: either can undo
// commits that they have sent.
constexpr const char* marks_and_mirrors = R"(
  ALTER TABLE interlock_clickhouse_batches ADD sent_at timestamptz, ADD marks text;
  UPDATE interlock_clickhouse_batches SET sent_at = created_at, marks = '{}' WHERE id IN (
    SELECT min(id) FROM interlock_clickhouse_batches GROUP BY target_database, target_table);
  ALTER TABLE interlock_clickhouse_rejects ADD key text;
  CREATE INDEX ON interlock_clickhouse_rejects (sync, id);
  CREATE INDEX ON interlock_clickhouse_rejects USING hash (key);
  CREATE TABLE interlock_clickhouse_mirrors (
    sync text PRIMARY KEY,
    key_definition text NOT NULL,
    target text NOT NULL,
    target_identity text NOT NULL,
    column_types text NOT NULL DEFAULT '',
    shape text NOT NULL DEFAULT '',
    sweep_below bigint
  );
  CREATE UNLOGGED TABLE interlock_clickhouse_copies (
    sync text REFERENCES interlock_clickhouse_mirrors ON DELETE CASCADE,
    stamp text,
    relation oid NOT NULL,
    next_page bigint NOT NULL DEFAULT 0,
    end_page bigint NOT NULL,
    PRIMARY KEY (sync, stamp)
  ))";

constexpr std::array schema_steps{batches_and_rejects, marks_and_mirrors};
constexpr postgres::Schema schema{"clickhouse", schema_steps};

}  // namespace

bool has_sync_tables(postgres::Connection& postgres) {
  return postgres::installed_version(postgres, schema) >= 1;
}

bool has_mirror_tables(postgres::Connection& postgres) {
  return postgres::installed_version(postgres, schema) >= 2;
}

void install_sync_tables(postgres::Connection& postgres) {
  postgres::install(postgres, schema);
}

// A batch must be on disk before it is sent. The timeouts free what a frozen process has locked.
// lc_monetary stays, because it says where the decimal point of a stored `money` is.
SyncTransaction::SyncTransaction(postgres::Connection& postgres, std::string_view mode)
    : Transaction{postgres, mode} {
  postgres.script(
      "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL bytea_output = 'hex';"
      "SET LOCAL IntervalStyle = 'postgres';"
      "SET LOCAL extra_float_digits = 1; SET LOCAL jit = off; SET LOCAL work_mem = '32MB';"
      "SET LOCAL idle_in_transaction_session_timeout = '5min'; SET LOCAL lock_timeout = '2min';"
      "SELECT set_config('synchronous_commit', 'local', true)"
      " WHERE current_setting('synchronous_commit') = 'off'");
}

}  // namespace interlock::clickhouse

# Two syncs with an open batch each, a row that was set aside, events that wait, and the
# registration of a writer whose server was killed.
# shellcheck shell=bash disable=SC2154

set_up() {
  use_redis REDIS_URL
  use_postgres app
  use_clickhouse
  cat >interlock.yml <<'END'
workers:
  Writer: {command: [sh, job.sh, Writer, sleep 600], writes_to_clickhouse: true}
clickhouse:
  syncs:
    unsent: {events: unsent_events, table: unsent, cron: "0 0 29 2 *"}
    sent: {events: sent_events, table: sent, cron: "0 0 29 2 *"}
END
}

write_data() {
  local name
  for name in unsent sent; do
    in_postgres "CREATE TABLE ${name}_events (id int, note text)"
    in_clickhouse "CREATE TABLE $name (id UInt8, note String) ENGINE = MergeTree ORDER BY id
                   SETTINGS non_replicated_deduplication_window = 1000"
  done
  in_postgres "INSERT INTO unsent_events VALUES (1, 'synced'), (300, 'rejected')"
  interlock clickhouse sync unsent || true

  enqueue Writer '[1]'
  serve
  eventually ran 'Writer [1]'

  in_postgres "INSERT INTO unsent_events VALUES (2, E'open\tbatch'); INSERT INTO sent_events VALUES (1, 'open')"
  refuse DELETE interlock_clickhouse_batches
  expect_failure interlock clickhouse sync unsent
  expect_failure interlock clickhouse sync sent
  allow
  in_postgres "INSERT INTO unsent_events VALUES (3, 'waiting')"
  crash "$server"
} >/dev/null

check() {
  # ClickHouse's memory of tokens is not in a dump. This is the insert that the release made before
  # it died, had it come that far.
  local token
  token=$(in_postgres "SELECT token FROM interlock_clickhouse_batches WHERE sync = 'sent'")
  in_clickhouse $'INSERT INTO sent (id, note) FORMAT TabSeparated\n1\topen' "insert_deduplication_token=$token"

  # The upgrade step. Until then the events wait.
  expect_failure interlock clickhouse sync unsent
  in_postgres "COMMENT ON TABLE unsent_events IS 'interlock:events'; COMMENT ON TABLE sent_events IS 'interlock:events'"

  # Its status says whether rows are set aside, which one still is.
  interlock clickhouse sync unsent &>/dev/null || true
  interlock clickhouse sync sent >/dev/null
  expect $'1\tsynced\n2\topen\\tbatch\n3\twaiting' in_clickhouse 'SELECT id, note FROM unsent ORDER BY id'
  expect $'1\topen' in_clickhouse 'SELECT id, note FROM sent'
  expect 0 in_postgres 'SELECT count(*) FROM interlock_clickhouse_batches'

  in_clickhouse 'CREATE TABLE wider (id UInt16, note String) ENGINE = MergeTree ORDER BY id
                 SETTINGS non_replicated_deduplication_window = 1000'
  in_clickhouse 'EXCHANGE TABLES wider AND unsent'
  interlock clickhouse sync unsent --retry-rejected >/dev/null
  expect $'300\trejected' in_clickhouse 'SELECT id, note FROM unsent'

  # The dead writer holds up no migration, and its job runs again.
  mkdir -p db/clickhouse
  echo 'ALTER TABLE sent ADD COLUMN more UInt8' >db/clickhouse/1_more.up.sql
  interlock clickhouse migrate >/dev/null
  serve
  expect_runs 'Writer [1]'
}

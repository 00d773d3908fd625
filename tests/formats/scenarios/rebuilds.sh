# One view that has been rebuilt, with its former target, and one whose rebuild is under way.
# shellcheck shell=bash disable=SC2154

set_up() {
  use_redis REDIS_URL
  use_clickhouse
  cat >interlock.yml <<'END'
clickhouse:
  views:
    finished_mv: {key: id, every: 7d}
    unfinished_mv: {key: id, every: 7d, batch_size: 2, time_budget: 1ms}
END
}

write_data() {
  in_clickhouse 'CREATE TABLE builds (id UInt64, project UInt8) ENGINE = MergeTree ORDER BY id
                 SETTINGS index_granularity = 1'
  in_clickhouse 'INSERT INTO builds SELECT number, number % 2 FROM numbers(8)'
  local name
  for name in finished unfinished; do
    in_clickhouse "CREATE TABLE $name (project UInt8, builds UInt64) ENGINE = SummingMergeTree ORDER BY project"
    in_clickhouse "CREATE MATERIALIZED VIEW ${name}_mv TO $name AS
                   SELECT project, count() AS builds FROM builds GROUP BY project"
  done
  interlock clickhouse rebuild finished_mv
  serve
  enqueue ClickHouse::RebuildMaterializedViewCronWorker '["unfinished_mv"]'
  eventually logged status=over_time
  stop "$server"
  in_clickhouse 'INSERT INTO builds VALUES (8, 0)'
} >/dev/null

totals() { in_clickhouse "SELECT project, sum(builds) FROM $1 GROUP BY project ORDER BY project"; }

check() {
  expect_match interlock_old_finished interlock clickhouse status
  interlock clickhouse rebuild unfinished_mv >/dev/null
  expect 0 in_clickhouse "SELECT count() FROM system.tables WHERE name LIKE 'interlock_rebuild_%'"
  in_clickhouse 'INSERT INTO builds VALUES (9, 1)'
  expect $'0\t5\n1\t5' totals unfinished
  expect $'0\t5\n1\t5' totals finished

  serve
  enqueue ClickHouse::RebuildMaterializedViewCronWorker '["finished_mv"]'
  eventually logged 'view=finished_mv status=resting'
}

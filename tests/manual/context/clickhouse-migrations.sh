# shellcheck shell=bash

before_coming_from_another_tool() {
  in_clickhouse 'CREATE DATABASE legacy'
  in_clickhouse 'CREATE TABLE legacy.goose_db_version ENGINE = MergeTree ORDER BY date AS
    SELECT toInt64(number) AS version_id, 1 AS is_applied, today() AS date, now() AS tstamp FROM numbers(4)'
}

after() {
  [[ $(in_clickhouse 'EXISTS TABLE runners') == 1 ]]
  [[ $(in_clickhouse 'EXISTS TABLE legacy.runners') == 0 ]]
}

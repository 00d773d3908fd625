# shellcheck shell=bash

before() {
  in_clickhouse 'CREATE TABLE default.events (id UInt64) ENGINE = Memory'
  echo 1 >rows.csv
  CLICKHOUSE_QUERY_ID_PREFIX=manual-
}

after() {
  [[ $(in_clickhouse 'SELECT count() FROM default.events') == 1 ]]
}

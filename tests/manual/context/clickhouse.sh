# shellcheck shell=bash

before() {
  in_clickhouse 'CREATE TABLE default.events (id UInt64) ENGINE = Memory'
  echo 1 >rows.csv
  CLICKHOUSE_QUERY_ID_PREFIX=manual-
  echo 'SELECT project, sum(seconds) AS minutes FROM builds GROUP BY project' >new.sql
}

# The reader has filled in the new migration by now.
before_rebuilds() {
  in_clickhouse 'INSERT INTO builds VALUES (7, 1, 90)'
  echo 'ALTER TABLE minutes MODIFY COMMENT '"'by project'" >db/clickhouse/2_add_runner.up.sql
}

after() {
  [[ $(in_clickhouse 'SELECT sum(minutes) FROM minutes') == 90 ]]
  [[ $(in_clickhouse 'SELECT count() FROM default.events') == 1 ]]
}

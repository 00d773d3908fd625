# shellcheck shell=bash

before() {
  in_clickhouse 'CREATE TABLE default.events (id UInt64) ENGINE = Memory'
  echo 1 >rows.csv
  CLICKHOUSE_QUERY_ID_PREFIX=manual-
  echo 'SELECT project, sum(seconds) AS minutes FROM builds GROUP BY project' >new.sql
}

before_rebuilds() {
  in_clickhouse 'CREATE TABLE builds (id UInt64, project UInt32, seconds UInt32) ENGINE = MergeTree ORDER BY id'
  in_clickhouse 'CREATE TABLE minutes (project UInt32, minutes UInt64) ENGINE = SummingMergeTree ORDER BY project'
  in_clickhouse 'CREATE MATERIALIZED VIEW minutes_mv TO minutes AS
    SELECT project, sum(intDiv(seconds, 60)) AS minutes FROM builds GROUP BY project'
  in_clickhouse 'INSERT INTO builds VALUES (7, 1, 90)'
}

after() {
  [[ $(in_clickhouse 'SELECT sum(minutes) FROM minutes') == 90 ]]
  [[ $(in_clickhouse 'SELECT count() FROM default.events') == 1 ]]
}

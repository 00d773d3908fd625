# shellcheck shell=bash

before() {
  echo 'SELECT project, sum(seconds) AS minutes FROM builds GROUP BY project' >new.sql
  in_clickhouse 'CREATE TABLE builds (id UInt64, project UInt32, seconds UInt32) ENGINE = MergeTree ORDER BY id'
  in_clickhouse 'CREATE TABLE minutes (project UInt32, minutes UInt64) ENGINE = SummingMergeTree ORDER BY project'
  in_clickhouse 'CREATE MATERIALIZED VIEW minutes_mv TO minutes AS
    SELECT project, sum(intDiv(seconds, 60)) AS minutes FROM builds GROUP BY project'
  in_clickhouse 'INSERT INTO builds VALUES (7, 1, 90)'
}

after() {
  [[ $(in_clickhouse 'SELECT sum(minutes) FROM minutes') == 90 ]]
}

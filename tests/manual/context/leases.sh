# shellcheck shell=bash

before() { in_postgres -c "CREATE TABLE reports AS SELECT 7 AS id, 'newer' AS body, 43 AS token"; }

after() {
  grep -q 'CREATE TABLE public.reports' app.sql
  [[ $(in_postgres -c 'SELECT body FROM reports') == newer ]]
}

# A migration waits for a writer, a sync survives a kill, a mirror follows a table, and a view is rebuilt.
# modules: postgres clickhouse
# shellcheck shell=bash

install_packages curl
"$root/scripts/private-clickhouse" --install
port=$((20000 + RANDOM % 10000))
while (: <>/dev/tcp/127.0.0.1/$port) 2>/dev/null; do port=$((port + 1)); done
"$root/scripts/private-clickhouse" "$PWD/clickhouse" $port >>server.log 2>&1 &
start_postgres
eventually curl -fsS "http://127.0.0.1:$port" -d 'CREATE DATABASE demo'
DATABASE_URL=$(postgres_url)
export DATABASE_URL CLICKHOUSE_URL=http://127.0.0.1:$port/demo

ch() { curl -sS --fail-with-body "http://127.0.0.1:$port/?database=demo&default_format=PrettyCompact" -d "$1"; }
pg() { psql -Xq -v ON_ERROR_STOP=1 "$DATABASE_URL" -c "$1"; }

say "A private ClickHouse and PostgreSQL are running. The rest is configuration."
cat >interlock.yml <<'YAML'
workers:
  LoadEvents: {command: [sleep, "2"], writes_to_clickhouse: true}
clickhouse:
  lease_ttl: 3s
  syncs:
    builds:
      events: build_events
      query: SELECT builds.* FROM events JOIN builds ON id = build_id
      table: builds
      batch_size: 5000
      cron: "0 0 29 2 *"
    projects: {mirror: projects, table: projects, cron: "0 0 29 2 *"}
  views:
    minutes_mv: {key: id, batch_size: 50000, assume_no_retries: true}
YAML
show cat interlock.yml
start_server
show interlock clickhouse new create_builds | tee created
cat >"$(grep up.sql created)" <<'SQL'
CREATE TABLE builds (id UInt64, project UInt8, seconds UInt32)
ENGINE = MergeTree ORDER BY id SETTINGS non_replicated_deduplication_window = 10000;
CREATE TABLE minutes (project UInt8, builds UInt64, minutes UInt64)
ENGINE = SummingMergeTree ORDER BY project SETTINGS non_replicated_deduplication_window = 10000;
CREATE MATERIALIZED VIEW minutes_mv TO minutes AS
SELECT project, count() AS builds, sum(intDiv(seconds, 60)) AS minutes FROM builds GROUP BY project;
SQL
show cat "$(grep up.sql created)"

say "The migration waits for the writer that is running, and the next writer waits for it."
show interlock enqueue LoadEvents '[1]'
log_until 'LoadEvents .*: start'
show interlock clickhouse migrate 2>&1 | tee migrated &
migrator=$!
eventually grep "waiting for" migrated
show interlock enqueue LoadEvents '[2]'
log_until 'LoadEvents .*: paused'
wait $migrator
log_until 'LoadEvents .*: done.*\[2\]'

say "200,000 builds finish. The sync is killed on the way, and one row does not fit."
pg "CREATE TABLE builds AS SELECT id, id % 3 AS project, id % 600 AS seconds FROM generate_series(1, 200000) AS id;
    ALTER TABLE builds ADD PRIMARY KEY (id); INSERT INTO builds VALUES (0, 999, 1);
    CREATE TABLE build_events AS SELECT id AS build_id FROM builds;
    COMMENT ON TABLE build_events IS 'interlock:events'"
echo '$ interlock clickhouse sync builds &'
"$INTERLOCK" clickhouse sync builds >/dev/null &
syncer=$!
eventually ch 'SELECT throwIf(count() = 0) FROM builds'
show kill -9 $syncer || true
wait $syncer 2>/dev/null || true
show interlock clickhouse sync builds || [[ $? == 1 ]] # It exits with 1 if it sets the row aside.
show ch 'SELECT count(), uniqExact(id), (SELECT sum(builds) FROM minutes) AS in_view FROM builds'

say "Projects change, so they are mirrored: with their updates, deletes and new columns."
pg "CREATE TABLE projects (id int PRIMARY KEY, name text); INSERT INTO projects VALUES (0, 'api'), (1, 'web'), (2, 'docs')"
show interlock clickhouse sync projects --install
show pg "UPDATE projects SET name = 'site' WHERE id = 1; DELETE FROM projects WHERE id = 2"
show interlock clickhouse sync projects
show pg "ALTER TABLE projects ADD archived boolean DEFAULT false"
show interlock clickhouse sync projects --verify
show ch 'SELECT id, name, archived FROM projects FINAL'

say "Minutes should have been rounded up. A rebuild changes the query, for the old rows too."
show ch 'SELECT * FROM minutes FINAL'
show interlock clickhouse rebuild minutes_mv --query \
  'SELECT project, count() AS builds, sum(intDiv(seconds + 59, 60)) AS minutes FROM builds GROUP BY project'
show ch 'SELECT * FROM minutes FINAL'
show interlock clickhouse verify minutes_mv
show interlock clickhouse status

unset DATABASE_URL CLICKHOUSE_URL

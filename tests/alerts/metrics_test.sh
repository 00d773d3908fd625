#!/usr/bin/env bash
# Provokes every metric out of live servers. promtool must accept what they expose, and the alert
# rules and the manual must name nothing else.
#   metrics_test.sh BUILD_DIR
source "$(dirname "$0")/../support/services.sh"
PATH=$1:$PATH
rules=$root/packaging/prometheus/alerts.yml

redis_port=$(free_port)
start_redis "$redis_port"
POSTGRES_TEMPLATE=$1/postgres-template start_postgres
DATABASE_URL=$(postgres_url postgres)
export DATABASE_URL REDIS_URL=redis://127.0.0.1:$redis_port
clickhouse_port=$(free_port)
"$root/scripts/private-clickhouse" "$PWD/clickhouse" "$clickhouse_port" &>clickhouse.log &
eventually curl -fsS "http://127.0.0.1:$clickhouse_port" -d 'CREATE DATABASE analytics'
server=127.0.0.1:$(free_port) topology=127.0.0.1:$(free_port) topology_metrics=127.0.0.1:$(free_port)

cat >interlock.yml <<YAML
dead_max_jobs: 1
workers:
  Fails: {command: ["false"], retry: 0}
  Dropped: {command: ["true"]}
  Paused: {command: ["true"]}
  Limited: {command: ["true"], limit: {rate: 1/h}}
clickhouse:
  url: http://127.0.0.1:$clickhouse_port/analytics
  syncs: {routes: {mirror: routes, table: routes}}
  views: {daily_mv: {}}
topology: {cells: [{id: 1, address: cell-1.example}], listen: "$topology", metrics: "$topology_metrics"}
cell: {id: 1, topology: "$topology", claims: [{table: routes, column: path, bucket: routes, source: routes}]}
YAML
psql -Xq "$DATABASE_URL" -c 'CREATE TABLE routes (id bigint PRIMARY KEY, path text)'
interlock claims install >/dev/null
interlock topology serve &>topology.log &

echo "heartbeat_timeout: 5s" >victim.yml
DATABASE_URL='' interlock run -C victim.yml --chaos --listen off &>victim.log &
victim=$!
interlock enqueue Chaos::SleepWorker '[600]' >/dev/null
eventually grep '"job_status":"start"' victim.log
kill -9 $victim
wait $victim 2>/dev/null || true

interlock drop Dropped --yes &>/dev/null
interlock pause Paused &>/dev/null
# This Redis has no replica to confirm a push.
REDIS_URL="$REDIS_URL?wait_replicas=1&wait_timeout=10ms" \
  interlock run --chaos --listen "$server" --timeout 0 &>server.log &
psql -Xq "$DATABASE_URL" -c "INSERT INTO interlock_outbox (class)
  SELECT unnest('{Fails,Fails,Dropped,Paused,Limited,Limited,Unknown}'::text[])"
psql -Xq "$DATABASE_URL" -c "INSERT INTO routes VALUES (1, 'toolbox')"
eventually interlock claims reconcile

# A pattern for each name. Of the labels that the rules select, Prometheus adds `job` itself.
names='\b(sidekiq|interlock)_[a-z_]+'
{
  grep -Eoh "$names(\{[^}]*\})?" "$rules" |
    sed -E 's/\{job="interlock"\}//; s/^\w+$/&[{ ]/; s/\{(.*)\}/[{].*\1/'
  sed -sn '/^## .*[Mm]etrics/,/^## /p' "$root"/docs/*.md | cut -s -d '|' -f 2 | grep -Eo "$names" |
    sed 's/$/(_count)?[{ ]/'
} | sort -u >wanted

nothing_is_missing() {
  local pattern
  curl -fsS "http://$server/metrics" >server.txt || return
  curl -fsS "http://$topology_metrics/metrics" >topology.txt || return
  while read -r pattern; do
    grep -Eq "^$pattern" server.txt topology.txt || echo "no metric matches $pattern"
  done <wanted >missing.log
  [[ ! -s missing.log ]]
}
eventually nothing_is_missing
"$root/scripts/promtool" check metrics <server.txt
"$root/scripts/promtool" check metrics <topology.txt

sed -n 's/.*- alert: //p' "$rules" | while read -r alert; do
  grep -q "\`$alert\`" "$root/docs/incidents.md" || fail "The runbook does not cover $alert."
  grep -q "alertname: $alert$" "$root/tests/alerts/rules_test.yml" || fail "$alert has no test."
done
echo "All $(wc -l <wanted) names are exposed."

# Two cells of the example forge and a Topology Service keep paths unique.
# modules: postgres cells
# targets: example_forge
# shellcheck shell=bash

forge_binary=$(dirname "$INTERLOCK")/examples/example_forge
sql() { psql -X "${@:3}" -c "$2" "$(postgres_url "$1")"; }
cell1() { "$forge_binary" "$@" -C cell1.yml; }
cell2() { "$forge_binary" "$@" -C cell2.yml; }

start_postgres
for database in topology cell1 cell2; do sql postgres "CREATE DATABASE $database" -q; done

cat >interlock.yml <<YAML
topology:
  database_url: $(postgres_url topology)
  cells: [{id: 1, address: cell-1.example}, {id: 2, address: cell-2.example}]
YAML
"$INTERLOCK" topology serve --listen 127.0.0.1:0 --metrics off --json >>server.log 2>&1 &
eventually grep "Topology Service started" server.log
topology=$(grep -Eo -m1 '127\.0\.0\.1:[0-9]+' server.log)

servers=()
for id in 1 2; do
  redis-server --port 0 --unixsocket "$PWD/cell$id.sock" --save '' >>server.log &
  eventually test -S "cell$id.sock"
  cat >"cell$id.yml" <<YAML
redis_url: unix://$PWD/cell$id.sock
database_url: $(postgres_url "cell$id")
cell: {id: $id, topology: "$topology", timeout: 10s}
YAML
  "cell$id" install >/dev/null
  "$forge_binary" run -C "cell$id.yml" --listen off -t 0 >>server.log 2>&1 &
  servers+=($!)
done

# Group 22 and its neighbours are older than the claims.
sql cell1 "INSERT INTO routes (namespace_id, path) VALUES (22, 'toolbox'),
  (23, 'toolbox/gitlab-smoke-tests'), (24, 'toolbox/testnewproject'),
  (30, 'flightjs'), (31, 'flightjs/twitter')" -q

jobs_are_done() {
  [[ $(sql cell1 "SELECT count(*) FROM interlock_outbox" -At) == 0 &&
    $(redis-cli -s cell1.sock eval "return #redis.call('keys', 'queue:cells') +
      #redis.call('keys', 'interlock:batch:*')" 0) == 0 ]]
}

listing() {
  eventually jobs_are_done
  echo '$ psql -d topology -c "select bucket_type, bucket_value from claims;"'
  sql topology "select bucket_type, bucket_value from claims;"
}

empty_claims() {
  echo "(The table is emptied first, so that only the new claims show.)"
  sql topology "DELETE FROM claims" -q
}

say "1. A group is renamed. It claims its route (1) at once, and jobs claim its redirects (3)."
show cell1 group move toolbox toolbox-updated
listing

say "2. It is deleted."
empty_claims
show cell1 group delete toolbox-updated
listing

say "3. It is restored, which deletes the redirects that were in its way."
show cell1 group restore toolbox-updated-deletion_scheduled-22
listing

say "4. It is transferred into another group. A nested route needs no claim."
empty_claims
show cell1 group move toolbox-updated flightjs/twitter/toolbox-updated
listing

say "5. It returns to the top level."
show cell1 group move flightjs/twitter/toolbox-updated toolbox-updated
listing

say "6. It is transferred again, and this time the job that destroys claims is held back."
sql cell1 "CREATE TABLE held (args json);
  CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO held VALUES (NEW.args); RETURN NULL; END';
  CREATE TRIGGER hold BEFORE INSERT ON interlock_outbox FOR EACH ROW
    WHEN (NEW.args->2->'destroy_metadata' IS NOT NULL) EXECUTE FUNCTION hold()" -q
show cell1 group move toolbox-updated flightjs/twitter/toolbox-updated
listing
echo "Once that job runs, the claims of the deleted redirects go."
sql cell1 "DROP TRIGGER hold ON interlock_outbox;
  SELECT interlock_enqueue('Cells::BulkClaimsWorker', args, 'cells') FROM held" -q >/dev/null
listing

say "Both cells race for one name. One wins, and the other's save fails."
racers=()
for id in 1 2; do
  { "cell$id" group create rocket 2>&1 || true; } | sed "s/^/cell $id: /" >"race$id" &
  racers+=($!)
done
wait "${racers[@]}"
cat race1 race2
[[ $(cat race1 race2 | grep -c "is taken") == 1 ]]
show interlock claims classify routes rocket --topology "$topology"

say "The rows that are older than the claims are found and claimed."
show cell1 claims verify || true
show cell1 claims reconcile
show cell1 claims verify

# PostgreSQL and Redis stop after their clients.
kill "${servers[@]}"
wait "${servers[@]}"

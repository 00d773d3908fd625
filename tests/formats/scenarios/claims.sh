# A Topology Service and a cell, with a conflict, an unfinished reconciliation, a lease that was
# committed in the cell but not in the service, and a job that has not been relayed.
# shellcheck shell=bash disable=SC2154

set_up() {
  use_redis REDIS_URL
  use_postgres cell topology
  address=127.0.0.1:$(free_port)
  cat >topology.yml <<'END'
topology: {metrics: "off", cells: [{id: 1, address: cell-1.example}, {id: 2, address: cell-2.example}]}
END
  cat >interlock.yml <<END
cell:
  id: 1
  topology: $address
  claims:
    - {model: Route, table: routes, column: path, bucket: routes, source: routes, subject: {type: namespace, id: owner}}
END
}

serve_topology() {
  DATABASE_URL=postgres:///topology "$binary" topology serve -C topology.yml --listen "$address" &>topology.log &
  eventually grep -q started topology.log
}

# create_cell ROWS
create_cell() {
  in_postgres "CREATE TABLE routes (id bigint PRIMARY KEY, owner bigint, path text); INSERT INTO routes VALUES $1"
  interlock claims install
}

# enqueue_claims IDS
enqueue_claims() {
  in_postgres "SELECT interlock_enqueue('Cells::BulkClaimsWorker', queue => 'cells',
                                        args => '[\"Route\", \"path\", {\"create_record_ids\": [$1]}]')"
}

write_data() {
  serve_topology
  createdb other
  sed 's/id: 1/id: 2/' interlock.yml >other.yml
  DATABASE_URL=postgres:///other create_cell "(1, 20, 'taken')"
  DATABASE_URL=postgres:///other interlock claims reconcile -C other.yml

  create_cell "(1, 10, 'Toolbox'), (2, 10, 'taken'), (3, 10, 'regrouped')"
  refuse DELETE interlock_claim_cursor
  expect_failure interlock claims reconcile
  allow

  in_postgres "INSERT INTO routes VALUES (4, 10, 'leased'); UPDATE routes SET owner = 11 WHERE id = 3"
  enqueue_claims '3, 4'
  refuse DELETE claim_leases topology
  serve
  eventually prints '^t$' in_postgres "SELECT count(*) > 0 FROM claim_leases" topology
  eventually logged 'BulkClaimsWorker JID-.* sec'
  stop "$server"
  allow topology

  in_postgres "INSERT INTO routes VALUES (5, 10, 'unrelayed')"
  enqueue_claims 5
} >/dev/null

claims() {
  in_postgres "SELECT string_agg(concat_ws(':', bucket_value, cell_id, subject_id), ' ' ORDER BY bucket_value)
               FROM claim_records WHERE lease_uuid IS NULL" topology
}

check() {
  serve_topology
  interlock claims install >/dev/null
  expect_match cell-1.example interlock claims classify routes toolbox
  expect_match cell-2.example interlock claims classify routes taken
  expect_match cell-1.example interlock claims classify routes leased
  expect_match taken interlock claims conflicts

  serve
  enqueue Cells::LeaseRecoveryWorker
  eventually prints '^leased:1:10 regrouped:1:11 taken:2:20 toolbox:1:10 unrelayed:1:10$' claims
  in_postgres 'DELETE FROM routes WHERE id = 2'
  # The first run finishes the one that was interrupted.
  interlock claims reconcile &>/dev/null || true
  expect 0 in_postgres 'SELECT count(*) FROM interlock_claim_cursor'
  interlock claims reconcile >/dev/null
  interlock claims verify >/dev/null
  expect 'leased:1:10 regrouped:1:11 taken:2:20 toolbox:1:10 unrelayed:1:10' claims
}

# Committed jobs that no server has relayed yet, and one that was parked.
# shellcheck shell=bash disable=SC2154

set_up() {
  use_redis REDIS_URL
  use_postgres app
  echo 'workers: {Plain: {command: [sh, job.sh, Plain]}}' >interlock.yml
}

write_data() {
  interlock outbox install >/dev/null
  serve
  in_postgres "SELECT interlock_enqueue('Plain', '[\"parked\"]', options => '{\"dedup_strategy\": \"odd\"}')"
  eventually prints Plain interlock outbox parked
  stop "$server"
  in_postgres "
    SELECT interlock_enqueue('Plain', '[\"waiting\", {\"b\": 2, \"a\": 1}]', options => '{\"retry\": 3}');
    SELECT interlock_enqueue('Plain', '[\"due\"]', run_at => now() + '5 minutes');
    SELECT interlock_enqueue('Plain', '[\"tomorrow\"]', run_at => now() + '1 day');
    SELECT interlock_enqueue('Plain', '[\"unique\"]', 'unserved', options => '{\"dedup_strategy\": \"until_executed\"}')
    FROM generate_series(1, 2)"
} >/dev/null

check() {
  local jid
  jid=$(in_postgres 'SELECT jid FROM interlock_outbox ORDER BY id LIMIT 1')
  interlock outbox install >/dev/null
  expect_match 'Plain.*odd' interlock outbox parked
  serve
  expect_runs 'Plain ["waiting",{"b":2,"a":1}]' 'Plain ["due"]'
  eventually logged "$jid: done"

  in_postgres "UPDATE interlock_outbox_parked SET options = '{}'"
  interlock outbox retry >/dev/null
  in_postgres "SELECT interlock_enqueue('Plain', '[\"new\"]')" >/dev/null
  expect_runs 'Plain ["waiting",{"b":2,"a":1}]' 'Plain ["due"]' 'Plain ["parked"]' 'Plain ["new"]'
  eventually prints '^0$' in_postgres 'SELECT count(*) FROM interlock_outbox'
  expect Plain jobs_in schedule
  expect 1 in_redis LLEN queue:unserved
}

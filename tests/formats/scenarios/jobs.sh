# Jobs in every state, the servers that died under them, and all that operators have set.
# shellcheck shell=bash disable=SC2154

set_up() {
  use_redis REDIS_URL
  cat >interlock.yml <<'END'
concurrency: 10
workers:
  Plain: {command: [sh, job.sh, Plain]}
  Flaky: {command: [sh, job.sh, Flaky, exit 1], backoff: 5m}
  Doomed: {command: [sh, job.sh, Doomed, exit 1], retry: 0}
  Stuck: {command: [sh, job.sh, Stuck, sleep 600]}
  Stubborn: {command: [sh, job.sh, Stubborn, 'trap "" TERM; sleep 600'], queue: abandoned, kill_after: 1h}
  Suspect: {command: [sh, job.sh, Suspect, sleep 600], queue: suspects}
  Limited: {command: [sh, job.sh, Limited, sleep 600], limit: {concurrency: 1, key_argument: 0}}
  Throttled: {command: [sh, job.sh, Throttled]}
  Paused: {command: [sh, job.sh, Paused]}
  Deferred: {command: [sh, job.sh, Deferred]}
  Dropped: {command: [sh, job.sh, Dropped]}
  Unique: {command: [sh, job.sh, Unique], queue: held, idempotent: true, deduplication: {ttl: 1d}}
  Rerun:
    command: [sh, job.sh, Rerun, sleep 600]
    idempotent: true
    deduplication: {strategy: reschedule_once, ttl: 1d}
cron:
  daily: {cron: "0 0 * * * UTC", class: Plain, args: [cron]}
END
}

# Their digests are in the names of keys, so each way of spelling a value counts.
unique_arguments=('[7]' '["café",1.5,null]' '[{"b":2,"a":1}]')
parked='Limited Limited Paused Paused Throttled Unique Unique Unique'

# Where a Cluster would add a hash tag, this finds the key all the same.
key_named() { in_redis KEYS "*$1"; }

write_data() {
  # No server is to recover another's jobs while this runs.
  echo 'heartbeat_timeout: 2m' >>interlock.yml
  {
    interlock pause Paused --reason 'for good' --yes
    interlock pause --queue held --for 1d --yes
    interlock defer Deferred --yes
    interlock drop Dropped --for 1d --yes
    interlock limit Throttled --rate 1/1h --for 1d
    interlock flag enable everyone
    interlock flag enable some --actor 'User;42'
    interlock flag enable some --percentage-of-actors 25
    interlock flag enable sometimes --percentage-of-time 10
    [[ $topology == single ]] || interlock queues shard default 2
  } >/dev/null

  write_crashed_twice
  local dying=("$server") arguments
  # These are fetched together, so the first is marked as settled beside the others.
  enqueue Plain '["finished"]'
  enqueue Stuck '["in flight"]'
  enqueue Rerun '[1]'
  enqueue Chaos::CountWorker '[3, 2]'
  serve -q default -q held
  dying+=("$server")
  for arguments in '[42,"first"]' '["tenant","first"]'; do
    enqueue Limited "$arguments"
    eventually ran "Limited $arguments"
    enqueue Limited "${arguments/first/second}"
  done
  eventually logged 'counted 1 of 3'
  enqueue Throttled '["first"]'
  eventually ran 'Throttled ["first"]'
  enqueue Throttled '["second"]'
  enqueue Rerun '[1]'
  enqueue Flaky '["retrying"]'
  enqueue Doomed '["dead"]'
  enqueue Deferred '["deferred"]'
  enqueue Paused '["first"]'
  enqueue Paused '["second"]'
  for arguments in "${unique_arguments[@]}"; do enqueue Unique "$arguments"; done
  eventually holds parked "$parked"
  eventually holds retry Flaky
  eventually holds dead Doomed
  eventually prints . key_named it-'*'
  kill -STOP "$server"
  prints '^1$' in_redis HGET "$(key_named it-'*')" c || fail 'The counting job has gone too far.'

  enqueue Stubborn '["abandoned"]'
  serve -q abandoned --timeout 0s
  eventually ran 'Stubborn ["abandoned"]'
  stop "$server"
  crash "${dying[@]}"

  enqueue Plain '["queued",18446744073709551616]'
  enqueue Plain '["queued too"]'
  enqueue Plain '["due"]' --in 5m
  enqueue Plain '["tomorrow"]' --in 1d
  write_history
}

# Leaves a server that runs a job which has been through two crashes.
write_crashed_twice() {
  sed 's/^heartbeat_timeout.*/heartbeat_timeout: 2s/' interlock.yml >brief.yml
  enqueue Suspect '["on trial"]'
  local run
  for run in 1 2; do
    serve -q suspects -C brief.yml
    eventually prints "^$run$" grep -c Suspect runs
    crash "$server"
  done
  serve -q suspects
  eventually prints '^3$' grep -c Suspect runs
}

# A server that stops publishes what it has done.
write_history() {
  serve -q history
  enqueue Plain '["history"]' --queue history
  eventually ran 'Plain ["history"]'
  stop "$server"
}

check() {
  check_listings
  check_history
  check_duplicates

  # As if no server had run at the last midnight. The next one must not add a tick of its own.
  while ((EPOCHSECONDS % 86400 > 86400 - 90)); do sleep 1; done
  local ticks
  ticks=$(key_named interlock:cron)
  in_redis HINCRBY "$ticks" $'daily\n0 0 * * * UTC' -86400 >/dev/null
  serve -q default -q held -q abandoned
  enqueue Dropped '["dropped"]'
  local runs=('Plain ["queued",18446744073709552000]' 'Plain ["queued too"]' 'Plain ["due"]' 'Plain ["cron"]'
    'Flaky ["retrying"]' 'Stuck ["in flight"]' 'Stubborn ["abandoned"]'
    'Rerun [1]' 'Rerun [1]' 'Limited [42,"first"]' 'Limited [42,"second"]'
    'Limited ["tenant","first"]' 'Limited ["tenant","second"]')
  expect_runs "${runs[@]}"
  eventually logged 'counted 3 of 3'
  ! logged 'counted 1 of 3' || fail 'The counting job did not go on from its cursor.'
  eventually logged 'Dropped JID-.*: dropped'
  eventually logged 'Deferred JID-.*: deferred'
  expect 'Paused Paused Throttled Unique Unique Unique' jobs_in parked

  local servers=("$server")
  serve -q suspects
  eventually ran 'Suspect ["on trial"]'
  {
    interlock resume Paused
    interlock resume Deferred
    interlock resume --queue held
    interlock limit Throttled --clear
    interlock jobs retry --set dead --yes
  } >/dev/null
  runs+=('Paused ["first"]' 'Paused ["second"]' 'Deferred ["deferred"]' 'Throttled ["second"]'
    'Doomed ["dead"]' 'Suspect ["on trial"]' "${unique_arguments[@]/#/Unique }")
  expect_runs "${runs[@]}"
  stop "${servers[@]}" "$server"
  expect_runs "${runs[@]}"
  expect Plain jobs_in schedule
  local set
  for set in queue retry dead parked busy; do expect '' jobs_in "$set"; done
  expect '' key_named 'interlock:batch:*'
  expect '' key_named 'interlock:dedup:*'
}

# No class is configured here, so the dashboard knows this one from the history alone.
check_history() {
  local address
  address=127.0.0.1:$(free_port)
  echo 'web: {without_token: read_only}' >web.yml
  RUNTIME_DIRECTORY=$PWD "$binary" web -C web.yml --listen "$address" &>web.log &
  eventually prints '>Plain<' curl -fsS "http://$address/classes"
  stop $!
}

check_listings() {
  expect 'Plain Plain' jobs_in queue
  expect 'Deferred Plain Plain' jobs_in schedule
  expect Flaky jobs_in retry
  expect Doomed jobs_in dead
  expect "$parked" jobs_in parked
  expect_match ',18446744073709551616' interlock jobs export --set queue
  expect_match 'exited with status 1' interlock jobs list --set dead
  expect_match 'for good' interlock why Paused
  expect_match 'for good' interlock audit
  expect_match 'everyone +on' interlock flag list
  expect_match 'some .*(25%.*User;42|User;42.*25%)' interlock flag list
  expect_match 'sometimes .*10%' interlock flag list
}

check_duplicates() {
  local arguments
  for arguments in "${unique_arguments[@]}"; do enqueue Unique "$arguments" 2>/dev/null; done
  expect 'Plain Plain' jobs_in queue
}

# Jobs are enqueued, run, retried, and recovered after a kill.
# shellcheck shell=bash

say "A server needs no set-up. Any program can be a worker."
cat >interlock.yml <<'YAML'
heartbeat_timeout: 2s
workers:
  Echo: {command: [cat]}
YAML
show cat interlock.yml
start_server
show interlock enqueue Echo '["hello", 42]'
log_until 'Echo .*: done'

say "A job that fails is retried."
show interlock enqueue Chaos::FailWorker '[2]'
log_until 'FailWorker .*: done'

say "kill -9 in the middle of a job loses nothing, and this job goes on from its checkpoint."
show interlock enqueue Chaos::CountWorker '[6, 0.5]'
log_until 'counted 3 of 6'
show kill -9 "$server"
wait "$server" 2>/dev/null || true
start_server
log_until 'CountWorker .*: done'

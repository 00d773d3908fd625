# One class is dropped, deferred and paused, then brought back.
# shellcheck shell=bash

worker=Chaos::SleepWorker

say "An incident: one class is hurting the database."
start_server

say "drop discards its jobs."
show interlock drop $worker --for 1h --reason "floods the database" --yes
show interlock enqueue $worker '[0.1]'
log_until ': dropped'
show interlock resume $worker

say "defer keeps them for later."
show interlock defer $worker --reason "waiting for a fix"
show interlock enqueue $worker '[0.2]'
log_until ': deferred'
show interlock why $worker
show interlock resume $worker
log_until ': done'

say "pause parks them in order, and resume lets them go without a stampede."
show interlock pause $worker --reason "migrating a table"
for seconds in 0.01 0.02 0.03; do show interlock enqueue $worker "[$seconds]"; done
log_until ': paused.*\[0.03\]'
show interlock jobs list --set parked
show interlock resume $worker --rate 2/s
log_until ': done.*\[0.03\]'

say "Every change is on record."
show interlock audit

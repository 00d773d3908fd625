# Leases move to another Redis while one of them is held.
# shellcheck shell=bash

for store in old new; do
  redis-server --port 0 --unixsocket "$PWD/$store.sock" --save '' >>server.log &
  eventually test -S $store.sock
done
export REDIS_URL=unix://$PWD/old.sock LEASE_REDIS_URL=unix://$PWD/new.sock

# Shows a command that must fail.
refused() {
  show "$@" 2>&1 || return 0
  echo "The demo expected that to be refused." >&2
  exit 1
}

say "A lease has one holder. This one is in the old store."
show interlock lease obtain deploy --ttl 10m | tee obtained
refused interlock lease obtain deploy

say "Leases move to a new Redis, and the old one's holder keeps its lease."
show interlock lease phase 3
refused interlock lease obtain deploy
show interlock lease obtain backup --ttl 10m

say "Even a jump straight back makes no second holder."
show interlock lease phase 1
refused interlock lease obtain backup
show interlock lease list

say "The old store is retired once its last lease has ended."
show interlock lease phase 3 | sed -n 1,2p
refused interlock lease retire --yes
show interlock lease cancel deploy "$(tail -n 1 obtained)"
show interlock lease retire --yes
show interlock lease run deploy -- printenv INTERLOCK_LEASE_TOKEN

unset REDIS_URL LEASE_REDIS_URL

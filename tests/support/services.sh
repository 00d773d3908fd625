# For tests that are shell scripts. Sourcing it moves into an empty folder, which is removed at the
# end, after everything that runs in the background has been stopped.
# shellcheck shell=bash

set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib.sh"

# A test must never touch the user's own services.
unset REDIS_URL REDIS_PROVIDER LEASE_REDIS_URL CLICKHOUSE_URL DATABASE_URL APP_ENV RAILS_ENV RACK_ENV
unset "${!PG@}" "${!INTERLOCK_WEB_@}"
export no_proxy=127.0.0.1

scratch=$(mktemp -d)
folder=$scratch/work
mkdir "$folder"
cd "$folder"

# The last one first, so that servers end before their stores.
stop_background() {
  local pid
  for pid in $(jobs -pr | tac); do
    kill "$pid" 2>/dev/null || continue
    wait "$pid" 2>/dev/null || true
  done
}
trap 'stop_background; rm -rf "$scratch"' EXIT

fail() {
  echo "$*" >&2
  exit 1
}

# Runs a command until it succeeds, for up to a minute.
eventually() {
  local deadline=$((SECONDS + 60))
  until "$@" &>/dev/null; do
    ((SECONDS < deadline)) || { tail -n 20 "$folder"/*.log >&2 || true; fail "Gave up waiting for: $*"; }
    sleep 0.05
  done
}

# prints PATTERN COMMAND...
prints() { grep -Eq -- "$1" <<<"$("${@:2}" 2>&1)"; }

# Prints a loopback port that nothing listens on, below those that the kernel hands out.
free_port() {
  local port
  until port=$((20000 + SRANDOM % 12000)) && [[ -z $(ss -Htan "sport = $port") ]]; do :; done
  echo "$port"
}

# start_redis PORT [REDIS_OPTION]...
start_redis() {
  "${INTERLOCK_REDIS_SERVER:-redis-server}" --bind 127.0.0.1 --save '' --port "$@" >"redis-$1.log" &
  eventually grep "eady to accept connections" "redis-$1.log"
}

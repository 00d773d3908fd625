# What write.sh and open_test.sh share: a scenario's stores, and the words that scenarios use.
#   source stage.sh BINARY FORMAT SCENARIO [cluster]
# shellcheck shell=bash disable=SC2034,SC2154

binary=$(realpath "$1")
formats=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
topology=${4:-single}
fixture=$formats/$2/$3${4:+_on_$4}
# shellcheck source=tests/support/services.sh
source "$formats/../support/services.sh"
export TZ=UTC PGTZ=UTC
set -E
trap '((BASH_SUBSHELL)) || echo "${BASH_SOURCE[0]##*/}:$LINENO failed: $BASH_COMMAND" >&2' ERR

# Stores. Each is kept as one file of the fixture.

declare -A redis_urls=()
databases=()
clickhouse=

# use_redis VARIABLE: starts a Redis, and exports its URL under that name.
use_redis() {
  local port
  port=$(free_port)
  if [[ $topology == cluster ]]; then
    start_redis "$port" --cluster-enabled yes --cluster-port "$(free_port)" --cluster-config-file "$port.conf"
    redis-cli -p "$port" CLUSTER ADDSLOTSRANGE 0 16383 >/dev/null
    eventually prints cluster_state:ok redis-cli -p "$port" CLUSTER INFO
  else
    start_redis "$port"
  fi
  export "$1=redis://127.0.0.1:$port"
  local name=${1%_URL}
  redis_urls[${name,,}]=${!1}
}

# use_postgres DATABASE...: the first is DATABASE_URL.
use_postgres() {
  start_postgres
  export PGHOST=$postgres_folder PGUSER=postgres DATABASE_URL=postgres:///$1
  databases=("$@")
  local database
  for database; do createdb "$database"; done
}

use_clickhouse() {
  local port
  port=$(free_port)
  "$root/scripts/private-clickhouse" "$PWD/clickhouse" "$port" &>clickhouse.log &
  clickhouse=http://127.0.0.1:$port
  eventually curl -fsS "$clickhouse" -d 'CREATE DATABASE IF NOT EXISTS analytics'
  export CLICKHOUSE_URL=$clickhouse/analytics
}

in_redis() { redis-cli -u "$REDIS_URL" "$@"; }
# in_postgres SQL [DATABASE]
in_postgres() { psql -XqAt -v ON_ERROR_STOP=1 "${2:-$DATABASE_URL}" -c "$1"; }
# in_clickhouse SQL [SETTINGS_AS_IN_A_URL]
in_clickhouse() { curl -sS --fail-with-body "$clickhouse/?database=analytics${2:+&$2}" --data-binary "$1"; }

# refuse EVENT TABLE [DATABASE]: until `allow`, that fails. It stops a program where a crash could.
refuse() {
  in_postgres "CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''refused''; END';
    CREATE TRIGGER refuse BEFORE $1 ON $2 FOR EACH ROW EXECUTE FUNCTION refuse()" "${3:-}"
}
allow() { in_postgres 'SET client_min_messages = warning; DROP FUNCTION refuse CASCADE' "${1:-}"; }

# Programs

interlock() { "$binary" "$@"; }
enqueue() { interlock enqueue "$@" >/dev/null; }

# serve [OPTION]...: returns once a server has started. Its process id is then in $server.
serve() {
  local log
  log=$(mktemp -p . server-XXXX.log)
  "$binary" run --chaos --listen off "$@" &>"$log" &
  server=$!
  eventually grep -q ' started' "$log"
}
stop() { kill "$@" && wait "$@"; }
crash() { kill -9 "$@" && { wait "$@" 2>/dev/null || true; }; }
logged() { grep -Eq -- "$1" server-*.log; }

# The command `[sh, job.sh, NAME]` adds its name and its job's arguments to the file `runs`. While a
# fixture is being written, `[sh, job.sh, NAME, COMMAND]` goes on to run that command.
cat >job.sh <<'END'
echo "$1 $(jq -c .args)" >>runs
if [ -e writing ]; then eval "${2:-}"; fi
END
touch runs
ran() { grep -Fxq -- "$1" runs; }

# Checks

# expect TEXT COMMAND...: the command prints just that.
expect() {
  local got
  got=$("${@:2}") || true
  [[ $got == "$1" ]] || fail "$(printf '%s\n' "${*:2} printed:" "$got" 'and not:' "$1")"
}
# expect_match PATTERN COMMAND...
expect_match() { prints "$@" || fail "$(printf '%s\n' "${*:2} did not print $1, but:" "$("${@:2}" 2>&1)")"; }
expect_failure() { ! "$@" &>/dev/null || fail "This should have failed: $*"; }

# expect_runs LINE...: waits for these runs. There must have been no others, and none twice.
expect_runs() {
  local deadline=$((SECONDS + 100))
  while (($(wc -l <runs) < $# && SECONDS < deadline)); do sleep 0.05; done
  expect "$(printf '%s\n' "$@" | sort)" sort runs
}

# jobs_in SET: the class of each job there.
jobs_in() { interlock jobs list --set "$1" --json | jq -rs 'flatten | map(.class) | sort | join(" ")'; }
holds() { [[ $(jobs_in "$1") == "$2" ]]; }

# shellcheck source=/dev/null
source "$formats/scenarios/$3.sh"
set_up

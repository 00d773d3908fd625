# The shell in which a page's examples run. walkthrough.rb writes the calls.
#   source stage.sh BUILD_DIR BLOCKS_DIR
# shellcheck shell=bash
source "$(dirname "${BASH_SOURCE[0]}")/../support/services.sh"

build_dir=$1 blocks_dir=$2
export PATH=$build_dir:$PATH XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache} LANG=C.UTF-8
export HOME=$folder XDG_RUNTIME_DIR=$folder
unset XDG_CONFIG_HOME XDG_DATA_HOME

# Services

# reserve PORT: makes ${ports[PORT]} the private port that stands for one in the manual.
ports=()
reserve() { ports[$1]=${ports[$1]:-$(free_port)}; }

use_redis() {
  reserve "$1"
  start_redis "${ports[$1]}"
  export REDIS_URL=redis://127.0.0.1:${ports[6379]}
}

use_postgres() {
  local database
  POSTGRES_TEMPLATE=$build_dir/postgres-template start_postgres
  export PGHOST=$postgres_folder PGUSER=postgres DATABASE_URL=postgres:///app
  for database in "$@"; do [[ $database == postgres ]] || createdb "$database"; done
}

use_clickhouse() {
  reserve 8123
  "$root/scripts/private-clickhouse" "$PWD/clickhouse" "${ports[8123]}" &>clickhouse.log &
  eventually curl -fsS "http://127.0.0.1:${ports[8123]}" -d 'CREATE DATABASE IF NOT EXISTS analytics'
  export CLICKHOUSE_URL=http://127.0.0.1:${ports[8123]}/analytics
}

in_postgres() { psql -XqAt -v ON_ERROR_STOP=1 "$DATABASE_URL" "$@"; }
in_clickhouse() {
  curl -sS --fail-with-body "http://127.0.0.1:${ports[8123]}/?database=analytics" --data-binary "$1"
}

# Programs, as the examples see them

redis-cli() { command redis-cli -u "$REDIS_URL" "$@"; }

# A server goes into the background, `top` ends, and every question is answered with yes.
interlock() {
  if [[ " $* " == *" --help "* ]]; then
    command interlock "$@"
  elif [[ $* =~ ^(run|web|topology\ serve)( |$) ]]; then
    serve "$@"
  elif [[ $1 == top && $* != *" -n"* ]]; then
    command interlock "$@" -n 1
  elif [[ ! " $* " =~ \ --(yes)?\  ]] && prints '^ +(-y,)?--yes' command interlock "$@" --help; then
    command interlock "$@" --yes
  else
    command interlock "$@"
  fi
}
build/interlock() { interlock "$@"; }

# Returns once it has started. Its process id is then in $server, and its log in $server_log.
serve() {
  [[ $* == *--listen* ]] || set -- "$@" --listen 127.0.0.1:0
  server_log=$(mktemp -p "$folder" server-XXXX.log)
  "$build_dir/interlock" "$@" &>"$server_log" &
  server=$!
  eventually started_or_ended
  kill -0 "$server" 2>/dev/null || fail "$(<"$server_log")"
}
started_or_ended() { grep -Eq 'started|http://' "$server_log" || ! kill -0 "$server"; }

# Steps

hook() {
  place="the context's $1"
  if declare -F "$1" >/dev/null; then "$1"; fi
}

# step PAGE:LINE ACTION FILE
step() {
  place=$1 block=$blocks_dir/${1##*:}
  local port
  while [[ $(<"$block") =~ @PORT_([0-9]+)@ ]]; do
    port=${BASH_REMATCH[1]}
    reserve "$port"
    sed -i "s/@PORT_$port@/${ports[port]}/g" "$block"
  done
  echo "== $place"
  [[ -z $3 ]] || install -D "$block" "$3"
  "$2" "$3"
}
set -E
trap 'echo "$place failed: $BASH_COMMAND" >&2' ERR

# shellcheck source=/dev/null
run_shell() { source "$block"; }

# The page shows what it prints, which may well be a refusal.
# shellcheck source=/dev/null
record_shell() { source "$block" &>"$block.out" || true; }

# With no name of its own, it is the configuration from here on.
load_yaml() {
  case $1 in
    *prometheus.yml)
      sed -i "s|/usr/share/interlock|$root/packaging/prometheus|" "$1"
      "$root/scripts/promtool" check config "$1"
      ;;
    *schedule.yml)
      echo "cron: $1" >with-schedule.yml
      interlock cron list -C with-schedule.yml
      ;;
    '')
      cp "$block" interlock.yml
      interlock cron list
      ;;
    *) interlock cron list -C "$1" ;;
  esac
}

run_postgres() { in_postgres -f "$block"; }

run_clickhouse() {
  if [[ $1 == *.up.sql || $1 == db/clickhouse/* ]]; then
    interlock clickhouse migrate --dir "$(dirname "$1")"
  else
    in_clickhouse "@$block"
  fi
}

# The private ClickHouse cannot create users, so it only parses these.
run_grants() {
  local line
  while read -r line; do
    [[ $line != GRANT* ]] || in_clickhouse "EXPLAIN AST $line" >/dev/null
  done <"$block"
}

run_redis() {
  local answers
  answers=$(redis-cli --no-raw <"$block")
  [[ $answers != *"(error)"* ]] || fail "$place is no Redis command, or needs a language: $answers"
}

run_ruby() { ruby -W0 -rsidekiq -rsidekiq/api "$block"; }

configure_project() {
  [[ -d prefix ]] || cmake --install "$build_dir" --prefix prefix >/dev/null
  mkdir -p project
  touch project/main.cpp
  printf '%s\n' 'cmake_minimum_required(VERSION 3.25)' 'project(app CXX)' 'add_executable(app main.cpp)' |
    cat - "$block" >project/CMakeLists.txt
  cmake -S project -B project/build -G Ninja --no-warn-unused-cli -DCMAKE_PREFIX_PATH="$folder/prefix" \
    -DFETCHCONTENT_FULLY_DISCONNECTED=ON -DFETCHCONTENT_SOURCE_DIR_INTERLOCK="$root"
}

verify_drop_in() {
  install -Dm644 "$block" units/interlock.service.d/override.conf
  cp "$root/packaging/debian/units/interlock.service" units
  # The programs that it names are not installed here.
  systemd-analyze verify --man=no units/interlock.service &>verdict || true
  ! grep -E 'override.conf|Refusing' verdict || fail "$place is refused by systemd."
}

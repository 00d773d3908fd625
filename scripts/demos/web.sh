# The dashboard, on a shop whose jobs run, fail, wait and are held back.
# modules: web
# packages: curl
# shellcheck shell=bash

say "A shop with two servers, and a class that is paused."
cat >interlock.yml <<'YAML'
listen: "off"
log_level: warn
workers:
  Mail::Receipt: {command: [sleep, "0.12"], queue: mail}
  Search::Index: {command: [sleep, "0.04"]}
  Images::Resize: {command: [sleep, "0.9"], queue: images, loggable_arguments: [1]}
  Reports::Export: {command: [sleep, "4"], queue: reports}
  Billing::Charge:
    command: [sh, -c, 'sleep 0.2; [ $(($$ % 5)) != 0 ] || { echo "card declined" >&2; exit 1; }']
    queue: critical
    retry: 0
  Webhooks::Deliver:
    command: [sh, -c, 'sleep 0.3; [ $(($$ % 3)) != 0 ] || { echo "502 Bad Gateway" >&2; exit 1; }']
    retry: 2
cron:
  sitemap: {cron: "* * * * *", class: Search::Index, args: [0], description: Rebuild the sitemap}
  takings: {cron: "30 2 * * * Europe/Berlin", class: Reports::Export, args: [1, daily]}
YAML
socket=$PWD/redis.sock
redis-server --port 0 --unixsocket "$socket" --save '' >redis.log &
redis=$!
export REDIS_URL=unix://$socket
eventually redis-cli -s "$socket" ping

# job CLASS QUEUE ARGUMENTS [DELAY]: prints the command that enqueues it, as any client could.
job() {
  local payload now=${EPOCHREALTIME/,/.}
  printf -v payload '{"class":"%s","queue":"%s","args":[%s],"jid":"%08x%08x%08x",%s}' "$1" "$2" "$3" \
    "$SRANDOM" "$SRANDOM" "$SRANDOM" "\"retry\":true,\"created_at\":$now,\"enqueued_at\":$now"
  if (($# > 3)); then
    echo "ZADD schedule $((EPOCHSECONDS + $4)) '$payload'"
  else
    echo "LPUSH queue:$2 '$payload'"
  fi
}

# Orders come in waves, and images in batches.
customers() {
  local tick wave order count
  echo "SADD queues critical default mail images reports"
  for ((tick = 0; ; tick++)); do
    wave=$((tick % 160 < 80 ? tick % 80 : 80 - tick % 80))
    for ((count = 1 + wave / 30 + RANDOM % 2; count > 0; count--)); do
      order=$((10000 + RANDOM))
      job Search::Index default "$order"
      ((RANDOM % 3)) || job Billing::Charge critical "$order,\"tok_$SRANDOM\""
      ((RANDOM % 2)) || job Mail::Receipt mail "$order,\"buyer$order@example.com\""
      ((RANDOM % 3)) || job Webhooks::Deliver default "$order,{\"event\":\"paid\"}"
      ((RANDOM % 9)) || job Mail::Receipt mail "$order,\"buyer$order@example.com\"" $((RANDOM % 900))
    done
    ((tick % 4)) || job Reports::Export reports "$tick,\"csv\""
    for ((count = tick % 180 ? 0 : 60 + RANDOM % 90; count > 0; count--)); do
      job Images::Resize images "$RANDOM,\"800x600\""
    done
    sleep 0.25
  done
}

"$INTERLOCK" run -q critical,3 -q default -q mail -c 8 -t 1 --tag shop >>server.log 2>&1 &
"$INTERLOCK" run -q images -q reports -c 4 -t 1 --tag batch >>server.log 2>&1 &
show interlock pause Reports::Export --for 2h --reason "the replica is being rebuilt"
show interlock limit Webhooks::Deliver --concurrency 3 --reason "a partner asked us to slow down"
interlock flag enable new_checkout --percentage-of-actors 25 >/dev/null
interlock flag enable gift_cards >/dev/null
interlock lease obtain stock-count --ttl 2h >/dev/null
mkfifo orders
redis-cli -s "$socket" <orders >/dev/null &
customers >orders &

say "The dashboard listens on loopback, and needs a token even there."
echo '$ interlock web &'
token=$(printf '%08x' "$SRANDOM" "$SRANDOM" "$SRANDOM" "$SRANDOM")
INTERLOCK_WEB_TOKEN=$token "$INTERLOCK" web --listen 127.0.0.1:0 >web.log 2>>server.log &
eventually grep http:// web.log
cat web.log
address=$(grep -o 'http://.*' web.log)

if [[ -t 0 && -t 1 ]]; then
  printf '\nThis link signs you in:\n\n  %s\n\n' "${address}login#$token"
  if [[ -n ${DISPLAY:-}${WAYLAND_DISPLAY:-} ]] && command -v xdg-open >/dev/null; then
    setsid --fork xdg-open "${address}login#$token" &>/dev/null
  fi
  read -rp "Press Enter to end the demo. " || true
else
  say "There is no terminal to wait at, so curl takes a look instead."
  browse() { curl -fsS --noproxy '*' -b cookies -c cookies "$address$1" "${@:2}"; }
  page_has() { grep -F "$2" <<<"$(browse "$1")"; }
  csrf=$(browse login | sed -n 's/.*name="csrf" value="\([^"]*\)".*/\1/p')
  browse login -d @- <<<"csrf=$csrf&token=$token"
  for sight in "|the replica is being rebuilt" "classes|Mail::Receipt" "parked|Reports::Export"; do
    eventually page_has "${sight%|*}" "${sight#*|}"
    echo "$address${sight%|*} shows: ${sight#*|}"
  done
fi

# Redis goes last, so that the servers can leave in order.
for pid in $(jobs -pr); do ((pid == redis)) || kill "$pid" 2>/dev/null || true; done
for pid in $(jobs -pr); do ((pid == redis)) || wait "$pid" || true; done
unset REDIS_URL

# Leases in both stores, in the last phase of a move.
# shellcheck shell=bash

set_up() {
  use_redis REDIS_URL
  use_redis LEASE_REDIS_URL
}

write_data() {
  local phase
  for phase in 1 2 3; do
    interlock lease phase "$phase"
    interlock lease obtain "from phase $phase" --ttl 1d
  done >/dev/null
}

check() {
  expect_match '\b3\b' interlock lease phase
  expect_match moving interlock lease phase
  local phase key uuid
  for phase in 1 2 3; do
    key="from phase $phase"
    expect_failure interlock lease obtain "$key"
    uuid=$(interlock lease list | grep -oP "^$key +\K\S+")
    interlock lease renew "$key" "$uuid" >/dev/null
    # The marker keeps out a process that has not heard of the move.
    LEASE_REDIS_URL='' expect_failure interlock lease obtain "$key"
    interlock lease cancel "$key" "$uuid" >/dev/null
    interlock lease obtain "$key" >/dev/null
  done

  # A token has to grow even if the clock has gone back.
  local counter='interlock:{leases}:token:gitlab:exclusive_lease:' last
  expect 1 in_redis EXISTS "$counter"
  last=$(in_redis INCRBY "$counter" 86400000000)
  (($(interlock lease run fenced -- printenv INTERLOCK_LEASE_TOKEN) > last))
}

# A lease in the new store, after the old one was retired.
# shellcheck shell=bash

set_up() {
  use_redis REDIS_URL
  use_redis LEASE_REDIS_URL
}

write_data() {
  {
    interlock lease phase 2
    interlock lease phase 3
    interlock lease obtain kept --ttl 1d
    interlock lease retire --yes
  } >/dev/null
}

check() {
  expect_match retired interlock lease phase
  expect_failure interlock lease obtain kept
  LEASE_REDIS_URL='' expect_failure interlock lease obtain other
  interlock lease obtain other >/dev/null
  expect 1 redis-cli -u "$LEASE_REDIS_URL" EXISTS gitlab:exclusive_lease:other
}

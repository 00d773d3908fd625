# shellcheck shell=bash

# The page shows the private Redis.
before() { unset REDIS_URL; }

after() { eventually grep 'Chaos::SleepWorker JID' server-*.log; }

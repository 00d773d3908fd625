# shellcheck shell=bash

# A Cluster of one node is the new home of the jobs in the single Redis.
before() {
  local port
  port=$(free_port)
  start_redis "$port" --cluster-enabled yes --cluster-port "$(free_port)"
  OLD_URL=$REDIS_URL NEW_URL=redis://127.0.0.1:$port
  interlock enqueue Waiting
  interlock enqueue Scheduled --in 1h

  export REDIS_URL=$NEW_URL
  redis-cli CLUSTER ADDSLOTSRANGE 0 16383
  eventually prints cluster_state:ok redis-cli CLUSTER INFO
}

after() {
  prints Waiting interlock jobs list --set queue
  prints Scheduled interlock jobs list --set schedule
}

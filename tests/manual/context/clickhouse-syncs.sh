# shellcheck shell=bash

after() {
  [[ $(in_clickhouse 'SELECT count(), sum(minutes) FROM minutes FORMAT CSV') == 1,1 ]]
  [[ $(in_clickhouse 'SELECT sum(cents) FROM payments') == 750 ]]
}

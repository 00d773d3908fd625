# shellcheck shell=bash

before() { in_postgres -c 'CREATE TABLE posts AS SELECT generate_series(1, 3) AS id'; }

after() {
  eventually prints 'Images::ResizeWorker' interlock jobs list --set queue --queue images
  eventually prints 'ReindexWorker' interlock jobs list --set queue --queue default
}

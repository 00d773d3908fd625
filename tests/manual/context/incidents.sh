# shellcheck shell=bash

before() {
  echo 'workers: {"Reports::Export": {command: ["true"]}}' >interlock.yml
  for _ in 1 2 3; do interlock run; done
}

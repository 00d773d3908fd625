# shellcheck shell=bash

after() {
  "$build_dir/examples/example_worker" run --listen off &>worker.log &
  eventually grep "resized image 42 to small" worker.log
}

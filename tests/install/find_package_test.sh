#!/usr/bin/env bash
# After `cmake --install`, the examples build against the core and the modules.
source "$(dirname "$0")/common.sh"

# Staged, so that a rule with an absolute path shows up and harms nothing.
DESTDIR=$folder/stage cmake --install "$build_dir" --prefix /prefix >/dev/null
[[ $(ls stage) == prefix ]] || fail "Files were installed outside the prefix: $(ls stage)"

cp -r "$root/examples" source
cmake -S source -B examples -DCMAKE_PREFIX_PATH="$folder/stage/prefix" "${toolchain[@]}"
for example in worker clickhouse forge; do
  [[ -e $build_dir/examples/example_$example ]] || [[ $example == worker ]] || continue
  cmake --build examples --target "example_$example"
done
runs_a_job examples/example_worker

#!/usr/bin/env bash
# Installs a build into a temporary prefix, builds the example worker against it and runs a job.
#   install_test.sh BUILD_DIR EXAMPLES_DIR [CMAKE_OPTION]...
set -euo pipefail
unset REDIS_URL REDIS_PROVIDER DATABASE_URL
folder=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$folder"' EXIT
cd "$folder"

eventually() {
  for _ in {1..600}; do
    "$@" &>/dev/null && return
    sleep 0.1
  done
  "$@"
}

cmake --install "$1" --prefix prefix >/dev/null
cp -r "$2" source
cmake -S source -B build -DCMAKE_PREFIX_PATH="$folder/prefix" "${@:3}"
cmake --build build --target example_worker
[[ ! -e $1/examples/example_forge ]] || cmake --build build --target example_forge

# A program that asks for no module needs none of their dependencies.
mkdir core
printf '%s\n' 'cmake_minimum_required(VERSION 3.25)' 'project(core CXX)' \
  'find_package(interlock REQUIRED)' >core/CMakeLists.txt
cmake -S core -B core/build -DCMAKE_PREFIX_PATH="$folder/prefix" --no-warn-unused-cli \
  -DCMAKE_DISABLE_FIND_PACKAGE_{PostgreSQL,Protobuf,gRPC,CURL}=ON "${@:3}"

build/example_worker run --listen off >log &
eventually prefix/bin/interlock stats
prefix/bin/interlock enqueue Images::ResizeWorker '[7, "tiny"]' --queue images
eventually grep "resized image 7 to tiny" log

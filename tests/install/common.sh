# Each test here takes BUILD_DIR [CMAKE_OPTION]..., and works outside the checkout.
# shellcheck shell=bash
source "$(dirname "${BASH_SOURCE[0]}")/../support/services.sh"

build_dir=$1
toolchain=("${@:2}" --no-warn-unused-cli)

redis_port=$(free_port)
start_redis "$redis_port"
redis_url=redis://127.0.0.1:$redis_port

# Runs a job with a build of examples/worker.cpp.
runs_a_job() {
  REDIS_URL=$redis_url "$1" enqueue Images::ResizeWorker '[7, "tiny"]'
  REDIS_URL=$redis_url "$1" run --listen off &>worker.log &
  eventually grep "resized image 7 to tiny" worker.log
  kill $!
  wait $!
}

# Builds consumer/ into app/, as on a machine that has only what the core needs.
build_core_consumer() {
  cp -r "$root/tests/install/consumer" .
  cp "$root"/examples/{worker.cpp,resize.hpp} consumer
  cmake -S consumer -B app "${toolchain[@]}" "$@" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
    -DCMAKE_DISABLE_FIND_PACKAGE_{PostgreSQL,Protobuf,gRPC,CURL,GTest,benchmark}=ON
  cmake --build app --parallel "$(nproc)"

  ! prints 'grpc|protobuf|libpq|curl|gtest' ldd app/app || fail "The core links a module's library."
  ! prints '"command".* -W.*consumer/worker.cpp' cat app/compile_commands.json ||
    fail "Our warnings apply to the consumer's code."
}

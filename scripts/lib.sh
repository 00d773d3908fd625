# Shared by the scripts beside it: the package lists, installing and building.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root" || exit

core_packages=(g++ cmake ninja-build ccache pkg-config libcctz-dev libcli11-dev libfmt-dev
  libhiredis-dev libmicrohttpd-dev libsimdjson-dev libssl-dev liburiparser-dev libyaml-cpp-dev
  nlohmann-json3-dev prometheus-cpp-dev zlib1g-dev tzdata redis-server)
# What each optional module adds. Its CMake option is INTERLOCK_ and its name in capitals.
declare -A module_packages=(
  [clickhouse]="libcurl4-openssl-dev"
  [postgres]="libpq-dev postgresql"
  [web]="libkainjow-mustache-dev"
  [cells]="libgrpc++-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc"
)
# shellcheck disable=SC2206
build_packages=("${core_packages[@]}" ${module_packages[*]})
test_packages=(curl debian-archive-keyring libgmock-dev libgtest-dev mold openssl ruby-activejob
  ruby-flipper ruby-fugit ruby-sidekiq)
# A suite lists what it alone needs in its own folder.
mapfile -t -O "${#test_packages[@]}" test_packages < <(cat tests/*/packages 2>/dev/null)

# Installs those of the named Debian or Ubuntu packages that are missing.
install_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# configure PRESET [CMAKE_OPTION]...
configure() {
  cmake --preset "$@" --log-level=WARNING >/dev/null
}

# build PRESET [TARGET]...
build() {
  cmake --build --preset "$1" --parallel "$(nproc)" ${2:+--target "${@:2}"} >&2
}

# Installs for and configures build/ with only these modules, and those that it has already.
configure_with_modules() {
  local module packages=("${core_packages[@]}") options=()
  for module in "${!module_packages[@]}"; do
    if [[ " $* " == *" $module "* ]] ||
      grep -Eqis "^INTERLOCK_$module:BOOL=(ON|TRUE)" build/CMakeCache.txt; then
      # shellcheck disable=SC2206
      packages+=(${module_packages[$module]})
    else
      options+=("-DINTERLOCK_${module^^}=OFF")
    fi
  done
  install_packages "${packages[@]}"
  configure release "${options[@]}"
}

# Starts a PostgreSQL in the background, in a folder of the current one, and waits for it. Its
# databases are at "$(postgres_url NAME)". End it with `kill` once its clients have gone.
start_postgres() {
  postgres_folder=$PWD/postgres
  # For root it runs as another user, who has to get through the two temporary folders above it.
  ((EUID != 0)) || chmod o+x . ..
  "$root/scripts/private-postgres" "$postgres_folder" --fsync=off 2>postgres.log &
  until grep -qs "ready to accept connections" postgres.log; do
    kill -0 $! 2>/dev/null || { cat postgres.log >&2 && return 1; }
    sleep 0.1
  done
}

postgres_url() { echo "postgres:///${1:-postgres}?user=postgres&host=$postgres_folder"; }

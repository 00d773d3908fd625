# Shared by the scripts beside it: the package lists, installing and building.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root" || exit

build_packages=(g++ cmake ninja-build ccache pkg-config libcctz-dev libcli11-dev libfmt-dev
  libhiredis-dev libmicrohttpd-dev libsimdjson-dev libssl-dev liburiparser-dev libyaml-cpp-dev
  nlohmann-json3-dev prometheus-cpp-dev zlib1g-dev tzdata redis-server)
test_packages=(curl libgmock-dev libgtest-dev librapidcheck-dev mold openssl ruby-activejob
  ruby-flipper ruby-fugit ruby-sidekiq)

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

#!/usr/bin/env bash
# Unpacks what cpack builds, runs a job as the service would, and one through libinterlock-dev.
source "$(dirname "$0")/common.sh"

cpack --config "$build_dir/CPackConfig.cmake" -B debs
deb() { echo debs/"$1"_*.deb; }

# The packages that one of ours asks for, one on each line.
depends() { dpkg-deb -f "$(deb "$1")" Depends | tr ',|' '\n' | awk '{print $1}'; }

# The same with all that those ask for in turn.
brings_in() { depends "$1" | xargs apt-cache depends --recurse --important --installed | grep '^\w'; }

# brings_in_files PACKAGE FILE...
brings_in_files() {
  local missing
  dpkg-query -S "${@:2}" | cut -d: -f1 | sort -u >owners
  missing=$(brings_in "$1" | sort -u | comm -13 - owners)
  [[ -z $missing ]] || fail "$1 has to depend on $missing."
}

dpkg-deb -R "$(deb interlock)" system
mapfile -t loaded < <(objdump -p system/usr/bin/interlock | awk '/NEEDED/ {print $2}' | grep ^lib)
brings_in_files interlock "${loaded[@]/#/*/$(c++ -print-multiarch)/}"
diff <(sort system/DEBIAN/conffiles) <(find system/etc -type f -printf '/etc/%P\n' | sort)
[[ $(stat -c %a system/etc/interlock/environment) == 600 ]] || fail "Everyone can read the secrets."
for shell in bash zsh fish; do
  system/usr/bin/interlock completion $shell | cmp - system/usr/share/$shell*/*completions*/*interlock*
done

# The units, with their paths leading into the unpacked tree.
cp system/lib/systemd/system/*.service .
sed -Ei "s#=/(usr|etc)/#=$folder/system/\1/#" ./*.service
systemd-analyze verify --man=no ./*.service &>verdict || true
! grep interlock verdict || fail "systemd finds fault with the units."

# setting UNIT KEY
setting() { sed -n "s/^$2=//p" "$folder/$1.service"; }

# Becomes that service, without systemd, as a user who cannot write to its folder.
service() {
  local as_user=() command
  ((EUID != 0)) || as_user=(setpriv --reuid nobody --regid nogroup --clear-groups)
  read -ra command <<<"$(setting "$1" ExecStart)"
  set -a
  # shellcheck source=/dev/null
  source "$(setting "$1" EnvironmentFile)"
  cd "$(setting "$1" WorkingDirectory)"
  exec "${as_user[@]}" env "$(setting "$1" Environment)" "${command[@]}" --listen 127.0.0.1:0
}

chmod o+x . ..
chmod a-w system/etc/interlock
status=0
(service interlock) &>unconfigured.log || status=$?
chmod u+w system/etc/interlock
[[ $status == "$(setting interlock RestartPreventExitStatus)" && $(<unconfigured.log) == *REDIS_URL* ]] ||
  fail "With no Redis it has to fail for good, but it exited with $status: $(<unconfigured.log)"

# Follow the comments in the two files.
sed -i "s|^#\(REDIS_URL=\).*|\1'$redis_url'|" system/etc/interlock/environment
sed -Ei 's/^#(\w|  )/\1/; s|/var/lib/interlock|/|; s|/usr/local/bin/thumbnail|echo, made it|' \
  system/etc/interlock/interlock.yml
service interlock &>service.log &
REDIS_URL=$redis_url system/usr/bin/interlock enqueue Thumbnail
eventually grep "made it --small" service.log
kill $!
wait $!

if [[ -e interlock-web.service ]]; then
  service interlock-web &>web.log &
  eventually grep "dashboard is at" web.log
  curl -fsS "$(grep -o 'http://127.0.0.1:[0-9]*' web.log)/healthz"
  kill $!
  wait $!
fi

brings_in libinterlock-dev >closure
! grep -E '^lib(grpc|protobuf|pq|curl|gtest|gmock)' closure || fail "libinterlock-dev brings those in."
dpkg-deb -x "$(deb libinterlock-dev)" core
build_core_consumer -DCMAKE_PREFIX_PATH="$folder/core/usr"
mapfile -t linked < <(ninja -C app -t commands app | grep -Eo ' /usr/lib/[^ ]+\.so[.0-9]*' | tr -d ' ')
((${#linked[@]})) || fail "The consumer links no library of the system's."
brings_in_files libinterlock-dev "${linked[@]}"
runs_a_job app/app

# Each module loads with only the packages of ours that it asks for.
mkdir module
for package in debs/libinterlock-*-dev_*.deb; do
  name=$(dpkg-deb -f "$package" Package)
  for needed in "$name" $(depends "$name" | grep ^libinterlock); do
    dpkg-deb -x "$(deb "$needed")" "$name"
  done
  printf '%s\n' 'cmake_minimum_required(VERSION 3.25)' 'project(module CXX)' \
    "find_package(interlock REQUIRED COMPONENTS $(cut -d- -f2 <<<"$name"))" >module/CMakeLists.txt
  cmake -S module -B module/build "${toolchain[@]}" -U interlock_DIR \
    -DCMAKE_PREFIX_PATH="$folder/$name/usr"
done

#!/usr/bin/env bash
# A project builds the core from a git URL, and gets nothing that it did not ask for.
source "$(dirname "$0")/common.sh"

# A repository of the files as they are now, whether or not they were ever committed.
unset "${!GIT_@}"
export GIT_CONFIG_GLOBAL=/dev/null
git init -q --bare -b main interlock.git
snapshot=(git -C "$root" --git-dir "$folder/interlock.git" --work-tree "$root")
"${snapshot[@]}" add --all
"${snapshot[@]}" -c user.name=test -c user.email=test@localhost commit -qm "The working tree"

build_core_consumer -DINTERLOCK_URL="file://$folder/interlock.git"
runs_a_job app/app

grep -qx 'CMAKE_BUILD_TYPE:STRING=' app/CMakeCache.txt || fail "We chose the consumer's build type."
prints 'Total Tests: 0' ctest --test-dir app -N || fail "The consumer has our tests."
[[ ! -e app/CPackConfig.cmake ]] || fail "The consumer has our packaging."
libraries=$(find app -name '*.a' -printf '%f\n')
[[ $libraries == libinterlock.a ]] || fail "More than the core was built: $libraries"
cmake --install app --prefix prefix
installed=$(find prefix -type f)
[[ $installed == prefix/bin/app ]] || fail "The consumer installs our files: $installed"

#!/usr/bin/env bash
# Usage: options_test.sh COMPILER INCLUDE_FOLDER
# A worker with a near miss for `static WorkerOptions options()` must not compile.
set -euo pipefail
compiler=$1 include=$2

# Arguments: the struct's head, and its members beside `name` and `perform`.
compile() {
  "$compiler" -std=c++20 -Wall -Wextra -Werror -fsyntax-only -I"$include" -x c++ - 2>&1 <<CPP
#include <interlock/job.hpp>
using interlock::WorkerOptions;
struct Base { static WorkerOptions options(); };
struct $1 {
  static constexpr std::string_view name = "W";
  void perform(interlock::Context&) {}
  $2
};
interlock::Job job = interlock::make_job<W>();
CPP
}

refuses() {
  local output
  if output=$(compile "$@") || [[ $output != *"static interlock::WorkerOptions options()"* ]]; then
    echo "not refused with advice: struct $1 { $2 }: $output" >&2
    exit 1
  fi
}

compile 'W final' ''
compile 'W : Base' ''
compile W 'const std::string& options;'

refuses W 'WorkerOptions options() const;'
refuses 'W final' 'WorkerOptions options();'
refuses W 'private: static WorkerOptions options();'
refuses 'W : private Base' ''
refuses W 'static std::string options();'
refuses W 'static WorkerOptions options(int);'
refuses W 'static inline const WorkerOptions options{};'

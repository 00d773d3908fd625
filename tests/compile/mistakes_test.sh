#!/usr/bin/env bash
# Usage: mistakes_test.sh COMPILER INCLUDE_FOLDER
# Each usual mistake with a worker or its arguments must give one error, which names it.
set -euo pipefail
compiler=$1 include=$2
export LC_ALL=C

# Every statement has a worker of its own, because a compiler reports a template's mistake only once.
# Each line of standard input is the expected words, the members of the worker W, and a statement.
check() {
  local header=$1 expected=() source='' words members statement output found
  while IFS='|' read -r words members statement; do
    source+="namespace case${#expected[@]} { struct Size { int width; };"$'\n'
    source+="struct W { static constexpr std::string_view name = \"W\"; $members };"$'\n'
    source+="void use([[maybe_unused]] Tools tools) { $statement; } }"$'\n'
    expected+=("$words")
  done
  output=$("$compiler" -std=c++20 -Wall -Wextra -Werror -fsyntax-only "${limits[@]}" -I"$include" \
    -x c++ - 2>&1 <<CPP
#include <list>
#include <$header>
#include <interlock/outbox.hpp>
#include <interlock/testing.hpp>
using namespace interlock;
struct Tools { Client& client; Workers& workers; testing::Harness& harness; Context& job; pg_conn* pg; };
$source
CPP
  ) || true
  # What is expected, counted, against every error and warning that came.
  found=$(grep -E '(error|warning): ' <<<"$output" || true)
  for words in "${expected[@]}"; do
    [[ -z $words ]] && continue
    grep -q "static.assert.*$words" <<<"$found" || fail "no error says '$words'" "$output"
    found=$(sed "0,/static.assert.*$words/{//d}" <<<"$found")
  done
  [[ -z $found ]] || fail "further errors: $found" "$output"
}

fail() {
  printf '%s\n\n%s\n' "$2" "$1" >&2
  exit 1
}

limits=()
if "$compiler" --version | grep -q clang; then limits=(-ferror-limit=0); fi

# Each way to make a job for W, with ARGS for its arguments.
ways=(
  'make_job<W>(ARGS)'
  'tools.client.enqueue<W>(ARGS)'
  'tools.client.enqueue_in<W>(Duration{}, ARGS)'
  'tools.client.enqueue_at<W>(Time{}, ARGS)'
  'tools.client.enqueue_bulk<W>(std::vector{std::make_tuple(ARGS)})'
  'postgres::outbox(tools.pg).enqueue<W>(ARGS)'
  'tools.harness.client().enqueue<W>(ARGS)'
  'tools.harness.has_enqueued<W>(ARGS)'
  'tools.harness.perform<W>(ARGS)'
)

every_way() {
  local way
  for way in "${ways[@]}"; do echo "$1|$2|${way/ARGS/$3}"; done
}

{
  two='void perform(Context&, int, std::string) {}'
  every_way '' "$two" '1, "a"'
  every_way 'wrong argument type' "$two" 'Size{}, Size{}'
  every_way 'too few arguments' "$two" 1
  every_way 'too many arguments' "$two" '1, "a", 2'
  every_way 'must be interlock::Context&' 'void perform(int) {}' 1
  cat <<'CASES'
wrong argument type|void perform(Context&, int) {}|tools.client.enqueue<W>(1.5)
wrong argument type|void perform(Context&, int, bool) {}|tools.client.enqueue<W>(1, "yes")
wrong argument type|void perform(Context&, int) {}|tools.client.enqueue_bulk<W>(std::vector<Size>{})
too few arguments|void perform(Context&, int) {}|tools.client.enqueue<W>()
must be interlock::Context&|void perform() {}|tools.workers.add<W>()
must be interlock::Context&|void perform(int, Context&) {}|tools.workers.add<W>([] { return W{}; })
must be interlock::Context&|void perform(int) {}|tools.workers.add<W>(); tools.client.enqueue<W>(1)
must return void or|int perform(Context&) { return 0; }|tools.workers.add<W>(); make_job<W>()
by value or by const reference|void perform(Context&, std::string&) {}|tools.workers.add<W>()
from_json|void perform(Context&, Size) {}|tools.workers.add<W>()
to_json|void perform(Context&, Size) {}|tools.client.enqueue<W>(Size{})
CASES
} | check string

check nlohmann/json.hpp <<'CASES'
|void perform(Context&, std::pair<int, bool>, nlohmann::json) {}|tools.harness.perform<W>(std::pair{1, true}, 2)
from_json|void perform(Context&, Size) {}|tools.workers.add<W>()
from_json|void perform(Context&, const std::vector<Size>&) {}|tools.workers.add<W>()
from_json|void perform(Context&, std::optional<Size>) {}|tools.workers.add<W>()
from_json|void perform(Context&, std::array<Size, 2>) {}|tools.workers.add<W>()
from_json|void perform(Context&, std::pair<int, Size>) {}|tools.workers.add<W>()
from_json|void perform(Context&, std::tuple<int, Size>) {}|tools.workers.add<W>()
from_json|void perform(Context&, std::list<Size>) {}|tools.workers.add<W>()
from_json|void perform(Context&, std::map<int, Size>) {}|tools.workers.add<W>()
from_json|void perform(Context&, std::unordered_map<std::string, Size>) {}|tools.workers.add<W>()
from_json||tools.job.cursor<Size>()
to_json|void perform(Context&, Size) {}|tools.client.enqueue<W>(Size{})
to_json|void perform(Context&, Size) {}|tools.client.enqueue_bulk<W>(std::vector<Size>{})
to_json||tools.client.enqueue("Ruby", Size{}, std::vector<Size>{})
to_json||postgres::outbox(tools.pg).enqueue("Ruby", std::pair{1, Size{}})
to_json||tools.job.checkpoint(Size{})
CASES

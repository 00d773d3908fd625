// An expression, then optionally a line with the time to look from, in seconds since 1970.

#include <interlock/errors.hpp>

#include "cron/expression.hpp"
#include "fuzz/target.hpp"
#include "support/text.hpp"

namespace interlock::fuzz {
namespace {

using namespace std::chrono_literals;
using cron::Expression;
using std::chrono::sys_seconds;

void check_around(const Expression& expression, sys_seconds time) {
  const sys_seconds next = expression.next_after(time);
  const sys_seconds latest = expression.latest_at_or_before(time);
  require(latest <= time && time < next, "the time lies between its ticks");
  require(expression.latest_at_or_before(next) == next, "the next tick is a tick looking back");
  require(expression.latest_at_or_before(next - 1s) == latest, "looking back skips no tick");
  require(expression.next_after(latest - 1s) == latest, "the last tick is a tick looking ahead");
  require(expression.next_after(latest) == next, "looking ahead skips no tick");
}

void check(std::string_view input) {
  const std::size_t newline = input.find('\n');
  const auto expression =
      unless_refused<ConfigError>([&] { return Expression::parse(input.substr(0, newline)); });
  if (!expression) return;
  const std::string_view rest = input.substr(newline + 1);
  const sys_seconds time{std::chrono::seconds{
      parse_number<std::uint32_t>(rest.substr(0, rest.find('\n'))).value_or(1'800'000'000)}};

  check_around(*expression, time);
  const sys_seconds next = expression->next_after(time);
  check_around(*expression, next);
  require(Expression::parse(expression->text()).next_after(time) == next,
          "its text means the same");
}

const Target target{"cron", check};

}  // namespace
}  // namespace interlock::fuzz

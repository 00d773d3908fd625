#include <cctz/time_zone.h>
#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "cli/parsing.hpp"
#include "cli/session.hpp"
#include "cli/views.hpp"
#include "cron/expression.hpp"
#include "support/text.hpp"

namespace interlock::cli {
namespace {

using std::chrono::sys_seconds;

sys_seconds parse_time(const std::string& text) {
  for (const char* format : {"%Y-%m-%dT%H:%M:%E*S%Ez", "%Y-%m-%dT%H:%M%Ez", "%Y-%m-%dT%H:%M:%E*S",
                             "%Y-%m-%dT%H:%M", "%Y-%m-%d"}) {
    const bool four_digit_year = text.find('-') == 4;
    if (sys_seconds time;
        four_digit_year && cctz::parse(format, text, cctz::utc_time_zone(), &time))
      return time;
  }
  throw ConfigError{fmt::format("{} is not a time such as 2027-03-28T01:00:00Z", in_quotes(text))};
}

void list(Session& session) {
  session.print_table(cron_rows(session.workers()),
                      "Neither the program nor its configuration has a cron entry.");
}

void next(Session& session) {
  const auto expression = cron::Expression::parse(*session.text("EXPRESSION"));
  sys_seconds time = parsed(session, "--from", parse_time)
                         .value_or(std::chrono::floor<std::chrono::seconds>(wall_now()));
  std::vector<std::string> times(session.integer("--count", 1, 10'000).value_or(5));
  for (std::string& text : times) text = tick_text(time = expression.next_after(time));
  session.answer(times, fmt::to_string(fmt::join(times, "\n")));
}

}  // namespace

std::vector<Command> cron_commands() {
  return {{"cron", "Look at cron entries and expressions"},
          {"cron list",
           "List the entries of this program and its configuration",
           {},
           {"cron list"},
           with_session(list)},
          {"cron next",
           "Print when an expression fires, in UTC",
           {{"EXPRESSION", "Five or six fields and an optional zone", Parameter::Kind::required},
            {"--from TIME", "After this ISO 8601 time, UTC unless it has an offset (default: now)"},
            {"-n,--count COUNT", "How many (default: 5)"}},
           {"cron next '30 2 * * * Europe/Berlin' --from 2027-03-27T00:00:00Z -n 3"},
           with_session(next)}};
}

}  // namespace interlock::cli

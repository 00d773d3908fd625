#include <cctz/time_zone.h>
#include <fmt/format.h>

#include "admin/cron_listing.hpp"
#include "cli/commands/commands.hpp"
#include "cli/session.hpp"
#include "cron/expression.hpp"
#include "job/payload.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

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

std::string tick_text(sys_seconds tick) {
  return cctz::format("%Y-%m-%dT%H:%M:%SZ", tick, cctz::utc_time_zone());
}

/// The list is worth having without a Redis too.
admin::CronState state_in_redis(Session& session) {
  try {
    return admin::read_cron_state(session.store(), session.workers());
  } catch (const Error& cause) {
    if (!session.server_options().redis_url.empty()) {
      session.note(
          fmt::format("cannot ask Redis for the servers' time zone and sidekiq-cron's entries: {}",
                      cause.what()));
    }
    return {};
  }
}

RawJson arguments_of(Session& session, const Job& job) {
  if (session.has("--reveal")) return {job.args};
  const std::string text =
      fmt::format(R"({{"class":{},"args":{}}})", json_string(job.class_name), job.args);
  const WorkerOptions* options = session.options_for(job.class_name);
  return {job::filtered_arguments(job::Payload{text}, options != nullptr
                                                          ? options->loggable_arguments
                                                          : std::vector<std::size_t>{})};
}

void list(Session& session) {
  std::vector<Record> rows;
  for (const admin::ListedEntry& listed :
       admin::list_cron(session.workers(), state_in_redis(session))) {
    const CronEntry& entry = listed.entry;
    const Value next = listed.next ? Value{tick_text(*listed.next)} : Value{};
    const char* off = listed.is_disabled_in_ruby ? "disabled in sidekiq-cron" : "disabled";
    rows.push_back({{"name", entry.name},
                    {"cron", entry.cron},
                    {"class", entry.job.class_name},
                    {"args", arguments_of(session, entry.job)},
                    {"queue", entry.job.queue},
                    {"zone", Value{listed.zone}.shown_as(listed.describe_zone())},
                    {"next", entry.enabled ? next : next.shown_as(off)},
                    {"description", entry.description}});
  }
  session.print_table(rows, "Neither the program nor its configuration has a cron entry.");
}

void next(Session& session) {
  const auto expression = cron::Expression::parse(*session.text("EXPRESSION"));
  sys_seconds time = session.parsed("--from", parse_time)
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
           {{"--reveal", "Show the arguments that logs hide"}},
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

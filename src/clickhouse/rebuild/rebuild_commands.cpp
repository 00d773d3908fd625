// clickhouse rebuild and verify.

#include <fmt/format.h>

#include "clickhouse/commands.hpp"
#include "clickhouse/text_file.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::clickhouse {
namespace {

int rebuild(Invocation& invocation, Operation& operation) {
  const std::string view = *invocation.text("VIEW");
  if (invocation.has("--abandon")) {
    operation.warehouse.abandon_rebuild(view, operation.observer);
    invocation.answer(Record{{"status", "abandoned"}},
                      fmt::format("No rebuild of {} is under way now.", printable(view)));
    return 0;
  }
  RebuildOptions options{.query = invocation.text("--query"),
                         .allow_ttl = invocation.has("--allow-ttl"),
                         .time_budget = invocation.duration("--time-budget")};
  if (const auto file = invocation.text("--query-file")) {
    if (options.query) throw ConfigError{"give --query or --query-file, not both"};
    options.query = read_sql_file(*file);
  }
  const RebuildResult result = operation.warehouse.rebuild(view, options, operation.observer);

  const bool is_finished = result.status == RebuildResult::Kind::finished;
  std::string text = is_finished ? fmt::format("Rebuilt {}; the longest pause took {}.", view,
                                               format_duration(result.longest_pause))
                                 : fmt::format("Out of time; the next run goes on from {}.",
                                               result.next_value.value_or("the start"));
  if (result.old_table) text += fmt::format(" The old rows are in {}.", *result.old_table);
  invocation.answer(Record{{"status", is_finished ? "finished" : "over_time"},
                           {"next_value", result.next_value},
                           {"old_table", result.old_table},
                           {"longest_pause_s", result.longest_pause}},
                    printable(text));
  return 0;
}

int verify(Invocation& invocation, Operation& operation) {
  const std::string view = *invocation.text("VIEW");
  const Verification found = operation.warehouse.verify(view, operation.observer);
  std::string text =
      found.matches()
          ? fmt::format("{} matches its source: {}.", printable(view), count_of(found.rows, "row"))
          : fmt::format("{} differs from its source: {} missing, {} unexpected.", printable(view),
                        count_of(found.missing, "row"), found.unexpected);
  for (const std::string& example : found.examples) text += "\n  " + printable(example);
  invocation.answer(Record{{"matches", found.matches()},
                           {"rows", found.rows},
                           {"missing", found.missing},
                           {"unexpected", found.unexpected},
                           {"examples", found.examples}},
                    text);
  return found.matches() ? 0 : 1;
}

}  // namespace

std::vector<Command> rebuild_commands(const SharedOptions& options) {
  constexpr auto required = interlock::Parameter::Kind::required;
  const interlock::Parameter view{"VIEW", "A materialized view with a TO table", required,
                                  keys_of(options, &Options::views)};
  return {operation(options,
                    {"clickhouse rebuild",
                     "Refill a view's target from its source, exactly",
                     {view,
                      {"--query SELECT", "Give the view this query, for old rows too"},
                      {"--query-file FILE", "The same, from a file"},
                      {"--allow-ttl", "Accept losing what a TTL or merges removed from the source"},
                      {"--time-budget DURATION", "Stop at the first checkpoint after this long"},
                      {"--abandon", "Drop what an unfinished rebuild has made"},
                      wait_parameter()},
                     {"clickhouse rebuild contributions_mv",
                      "clickhouse rebuild daily_mv --query-file daily.sql"}},
                    rebuild),
          operation(options,
                    {"clickhouse verify",
                     "Compare a view's target with what its query gives",
                     {view, wait_parameter()},
                     {"clickhouse verify contributions_mv"}},
                    verify)};
}

}  // namespace interlock::clickhouse

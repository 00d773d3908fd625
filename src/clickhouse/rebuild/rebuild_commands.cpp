// clickhouse rebuild and verify.

#include <fmt/format.h>

#include "clickhouse/commands.hpp"
#include "clickhouse/rebuild/losses.hpp"
#include "clickhouse/text_file.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::clickhouse {
namespace {

std::vector<Record> records_of(const std::vector<TableDifferences>& differences) {
  std::vector<Record> records;
  for (const TableDifferences& each : differences) {
    std::vector<Record> totals;
    totals.reserve(each.totals.size());
    for (const auto& [name, before, after] : each.totals) {
      totals.push_back({{"name", name}, {"before", before}, {"after", after}});
    }
    records.push_back({{"table", each.table},
                       {"keys", each.keys},
                       {"added", each.added},
                       {"removed", each.removed},
                       {"changed", each.changed},
                       {"is_sampled", each.is_sampled},
                       {"totals", totals},
                       {"examples", each.examples}});
  }
  return records;
}

std::string lines_of(const std::vector<TableDifferences>& differences) {
  std::string text;
  for (const TableDifferences& each : differences) {
    text += "\n  " + printable(rebuild::describe(each));
    for (const std::string& row : each.examples) text += "\n    " + row;
  }
  return text;
}

void show_plan(const Invocation& invocation, const std::string& view, const RebuildResult& result) {
  std::string text = fmt::format("A rebuild of {} would take these steps.", printable(view));
  for (const std::string& step : result.plan) text += "\n  " + printable(step);
  invocation.answer(Record{{"status", "planned"}, {"plan", result.plan}}, text);
}

void show_result(const Invocation& invocation, const std::string& view,
                 const RebuildResult& result) {
  const bool is_finished = result.status == RebuildResult::Kind::finished;
  std::string text = is_finished ? fmt::format("Rebuilt {}; the longest pause took {}.", view,
                                               format_duration(result.longest_pause))
                                 : fmt::format("Out of time; the next run goes on from {}.",
                                               result.next_value.value_or("the start"));
  if (result.old_table) text += fmt::format(" The old rows are in {}.", *result.old_table);
  invocation.answer(Record{{"status", is_finished ? "finished" : "over_time"},
                           {"next_value", result.next_value},
                           {"old_table", result.old_table},
                           {"longest_pause_s", result.longest_pause},
                           {"differences", records_of(result.differences)}},
                    printable(text) + lines_of(result.differences));
}

int run_rebuild(Invocation& invocation, Operation& operation) {
  const std::string view = *invocation.text("VIEW");
  if (invocation.has("--abandon")) {
    if (invocation.has("--dry-run")) throw ConfigError{"give --abandon or --dry-run, not both"};
    operation.warehouse.abandon_rebuild(view, operation.observer);
    invocation.answer(Record{{"status", "abandoned"}},
                      fmt::format("No rebuild of {} is under way now.", printable(view)));
    return 0;
  }
  RebuildOptions options{.query = invocation.text("--query"),
                         .allow_history_loss = invocation.has("--allow-history-loss"),
                         .time_budget = invocation.duration("--time-budget"),
                         .accept_differences = invocation.has("--accept-differences"),
                         .skip_dependents = invocation.has("--skip-dependents"),
                         .dry_run = invocation.has("--dry-run"),
                         .assume_no_retries = invocation.has("--assume-no-retries")};
  if (const auto file = invocation.text("--query-file")) {
    if (options.query) throw ConfigError{"give --query or --query-file, not both"};
    options.query = read_sql_file(*file);
  }
  try {
    const RebuildResult result = operation.warehouse.rebuild(view, options, operation.observer);
    (options.dry_run ? show_plan : show_result)(invocation, view, result);
  } catch (const RebuildStopped& cause) {
    if (cause.differences().empty()) throw;
    invocation.answer(
        Record{{"status", "stopped"}, {"differences", records_of(cause.differences())}},
        "The swap would make these changes." + lines_of(cause.differences()));
    throw;
  }
  return 0;
}

int verify(Invocation& invocation, Operation& operation) {
  const std::string view = *invocation.text("VIEW");
  const Verification found = operation.warehouse.verify(view, operation.observer);
  std::string text = printable(view);
  if (found.matches()) {
    text += fmt::format(" matches its source: {}.", count_of(found.rows, "row"));
  } else if (found.missing + found.unexpected > 0) {
    text += fmt::format(" differs from its source: {} missing, {} unexpected.",
                        count_of(found.missing, "row"), found.unexpected);
  } else {
    text +=
        printable(fmt::format(" cannot be judged: it differs only in the estimates of {}, or in "
                              "how their states are stored, which "
                              "may do so without being wrong.",
                              fmt::join(found.unjudged, ", ")));
  }
  for (const std::string& example : found.examples) text += "\n  " + example;
  invocation.answer(Record{{"matches", found.matches()},
                           {"rows", found.rows},
                           {"missing", found.missing},
                           {"unexpected", found.unexpected},
                           {"examples", found.examples},
                           {"unjudged", found.unjudged}},
                    text);
  return found.matches() ? 0 : 1;
}

}  // namespace

std::vector<Command> rebuild_commands(const SharedOptions& options) {
  constexpr auto required = interlock::Parameter::Kind::required;
  const interlock::Parameter view{"VIEW", "A materialized view with a TO table", required,
                                  keys_of(options, &Options::views)};
  return {
      operation(
          options,
          {"clickhouse rebuild",
           "Refill a view's target from its source, exactly",
           {view,
            {"--query SELECT", "Give the view this query, for old rows too"},
            {"--query-file FILE", "The same, from a file"},
            {"--dry-run", "Print the plan or the refusal, and change nothing"},
            {"--accept-differences", "Swap even if more than max_loss would go"},
            {"--allow-history-loss", "Accept losing what the source has forgotten, as by a TTL"},
            {"--assume-no-retries", "Vouch that no insert into the source is yet to be retried"},
            {"--skip-dependents", "Leave alone the views that read the target"},
            {"--time-budget DURATION", "Stop at the first checkpoint after this long"},
            {"--abandon", "Drop what an unfinished rebuild has made, or forget a stop"},
            wait_parameter()},
           {"clickhouse rebuild contributions_mv",
            "clickhouse rebuild daily_mv --query-file daily.sql"}},
          run_rebuild),
      operation(options,
                {"clickhouse verify",
                 "Compare a view's target with what its query gives",
                 {view, wait_parameter()},
                 {"clickhouse verify contributions_mv"}},
                verify)};
}

}  // namespace interlock::clickhouse

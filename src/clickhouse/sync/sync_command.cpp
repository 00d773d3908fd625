#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "clickhouse/commands.hpp"
#include "clickhouse/mirror/mirror.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

int report(const Invocation& invocation, const SyncResult& result) {
  std::string text = fmt::format("Inserted {}", count_of(result.records_inserted, "row"));
  if (result.records_deleted > 0) text += fmt::format(", and deleted {}", result.records_deleted);
  text += '.';
  if (result.records_rejected > 0) {
    text += fmt::format(" Set {} aside, in PostgreSQL's table interlock_clickhouse_rejects.",
                        count_of(result.records_rejected, "row"));
  }
  invocation.answer(Record{{"records_inserted", result.records_inserted},
                           {"records_deleted", result.records_deleted},
                           {"records_rejected", result.records_rejected},
                           {"reached_end_of_table", result.reached_end_of_table}},
                    text);
  return result.records_rejected > 0 ? 1 : 0;
}

int report(const Invocation& invocation, const std::string& name, const MirrorComparison& found) {
  std::string text =
      found.matches()
          ? fmt::format("{} matches PostgreSQL: {}.", name, count_of(found.rows, "row"))
          : fmt::format("{} differs from PostgreSQL: {} missing, {} unexpected, {} different.",
                        name, count_of(found.missing, "row"), found.unexpected, found.different);
  if (found.in_flight > 0) {
    text += fmt::format(" {} changed meanwhile, and could not be compared.",
                        count_of(found.in_flight, "other row"));
  }
  for (const std::string& example : found.examples) text += "\n  " + printable(example);
  if (!found.matches() && are_all_set_aside(found)) {
    text += fmt::format(
        "\nMake the table fit, and run `interlock clickhouse sync {} --retry-rejected`.", name);
  } else if (!found.matches()) {
    text += fmt::format("\n`interlock clickhouse sync {} --recopy` sends every row again.", name);
  }
  invocation.answer(Record{{"matches", found.matches()},
                           {"rows", found.rows},
                           {"missing", found.missing},
                           {"unexpected", found.unexpected},
                           {"different", found.different},
                           {"in_flight", found.in_flight},
                           {"examples", found.examples}},
                    text);
  return found.matches() ? 0 : 1;
}

SyncResult send(const Invocation& invocation, const Operation& operation, const std::string& name) {
  const Warehouse& warehouse = operation.warehouse;
  const Observer& observer = operation.observer;
  if (invocation.has("--install")) return warehouse.install_mirror(name, observer);
  if (invocation.has("--recopy")) return warehouse.recopy_mirror(name, observer);
  if (invocation.has("--retry-rejected")) return warehouse.retry_rejected(name, observer);
  if (const auto word = invocation.text("--assume")) {
    const bool is_applied = choose(*word, {"applied", "not-applied"}) == 0;
    return warehouse.assume_batch(
        name, is_applied ? BatchOutcome::applied : BatchOutcome::not_applied, observer);
  }
  return warehouse.sync(name, observer);
}

int run(Invocation& invocation, Operation& operation) {
  constexpr std::array modes{"--install",   "--verify",         "--recopy",
                             "--uninstall", "--retry-rejected", "--assume"};
  if (std::ranges::count_if(modes, [&](const char* mode) { return invocation.has(mode); }) > 1) {
    throw ConfigError{fmt::format("give only one of {}", fmt::join(modes, ", "))};
  }
  const std::string name = *invocation.text("NAME");
  if (invocation.has("--verify")) {
    return report(invocation, name, operation.warehouse.verify_mirror(name, operation.observer));
  }
  if (!invocation.has("--uninstall")) return report(invocation, send(invocation, operation, name));
  operation.warehouse.uninstall_mirror(name, operation.observer);
  invocation.answer(
      Record{{"status", "uninstalled"}},
      fmt::format("Removed the mirror {} from PostgreSQL. Its ClickHouse table stays.",
                  printable(name)));
  return 0;
}

}  // namespace

Command sync_command(const SharedOptions& options) {
  constexpr auto required = interlock::Parameter::Kind::required;
  return operation(
      options,
      {"clickhouse sync",
       "Send a sync's pending rows from PostgreSQL now",
       {{"NAME", "A key of clickhouse.syncs", required, keys_of(options, &Options::syncs)},
        {"--install", "Make a mirror's trigger and table first, and copy the existing rows"},
        {"--verify", "Then compare a mirror with PostgreSQL"},
        {"--recopy", "Send every row of a mirror again"},
        {"--uninstall", "Remove a mirror from PostgreSQL instead"},
        {"--retry-rejected", "Try the rows that were set aside again"},
        {"--assume OUTCOME", "applied or not-applied, for a batch that is in doubt"},
        wait_parameter()},
       {"clickhouse sync orders --install", "clickhouse sync orders --verify",
        "clickhouse sync finished_builds"}},
      run);
}

}  // namespace interlock::clickhouse

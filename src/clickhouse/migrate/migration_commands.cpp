// clickhouse new, migrate, rollback, baseline and status.

#include <fmt/format.h>

#include "clickhouse/client/result.hpp"
#include "clickhouse/commands.hpp"
#include "clickhouse/migrate/migration_files.hpp"
#include "clickhouse/migrate/migration_status.hpp"
#include "clickhouse/status.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

std::optional<std::uint64_t> target_of(const Invocation& invocation) {
  return invocation.parsed("--to", [](std::string_view word) {
    if (const auto version = parse_number<std::uint64_t>(word)) return *version;
    throw ConfigError{"expected the digits that begin a file's name, not " + in_quotes(word)};
  });
}

MigrateOptions options_of(const Invocation& invocation) {
  return {.to = target_of(invocation),
          .steps = invocation.integer("--steps", 1),
          .dry_run = invocation.has("--dry-run"),
          .assume = invocation.parsed("--assume",
                                      [](std::string_view word) {
                                        return static_cast<MigrateOptions::Assumption>(
                                            choose(word, {"applied", "not-applied"}));
                                      }),
          .accept_redis = invocation.has("--accept-redis")};
}

/// `verb` is such as `applied`.
int report(const Invocation& invocation, const std::vector<MigrationRun>& runs,
           std::string_view verb) {
  const bool is_dry = invocation.has("--dry-run");
  std::vector<Record> records;
  std::string text;
  for (const MigrationRun& run : runs) {
    records.push_back(
        {{"version", run.version}, {"name", run.name}, {"statements", run.statements}});
    if (!is_dry) continue;
    text += fmt::format("-- {}_{}\n", run.version, printable(run.name));
    for (const std::string& statement : run.statements) {
      for (const std::string_view line : split(statement, '\n')) text += printable(line) + '\n';
      text.insert(text.size() - 1, ";");
    }
  }
  text += fmt::format("{}{} {}{}.", is_dry ? "-- " : "", count_of(std::ssize(runs), "migration"),
                      is_dry ? "would be " : "", verb);
  invocation.answer(Record{{"dry_run", is_dry}, {"migrations", records}}, text);
  return 0;
}

int migrate(Invocation& invocation, Operation& operation) {
  MigrateOptions options = options_of(invocation);
  options.out_of_order = invocation.has("--out-of-order");
  options.accept_changed = invocation.has("--accept-changed");
  if (!invocation.has("--abandon")) {
    return report(invocation, operation.warehouse.migrate(options, operation.observer), "applied");
  }
  if (options.dry_run || options.to || options.steps || options.assume || options.accept_redis) {
    throw ConfigError{
        "--abandon runs nothing, so it takes none of the options that say what to run"};
  }
  std::vector<MigrationRun> runs;
  if (auto run = operation.warehouse.abandon_migration(operation.observer)) runs.push_back(*run);
  return report(invocation, runs, "abandoned");
}

int roll_back(Invocation& invocation, Operation& operation) {
  return report(invocation,
                operation.warehouse.rollback(options_of(invocation), operation.observer),
                "rolled back");
}

int baseline(Invocation& invocation, Operation& operation) {
  const MigrateOptions options{.to = target_of(invocation), .dry_run = invocation.has("--dry-run")};
  return report(invocation, operation.warehouse.baseline(options, operation.observer),
                "recorded as applied");
}

int show_status(Invocation& invocation, Operation& operation) {
  const Status status = operation.warehouse.status();
  const std::vector<Record> migrations = rows_of(status.migrations);
  const std::vector<Record> syncs = rows_of(status.syncs);
  const std::vector<Record> views = rows_of(status.views);
  const std::vector<Record> old_tables = rows_of(status.old_tables);
  if (invocation.has("--json")) {
    invocation.print_record({{"migrations", migrations},
                             {"pause", status.pause},
                             {"running_writers", status.running_writers},
                             {"syncs", syncs},
                             {"views", views},
                             {"old_tables", old_tables}});
    return 0;
  }
  invocation.print_table(migrations, "There are no migrations.");
  for (const std::vector<Record>* table : {&syncs, &views, &old_tables}) {
    if (table->empty()) continue;
    invocation.answer({}, "");
    invocation.print_table(*table, "");
  }
  for (const std::string& writer : status.running_writers) {
    invocation.answer({}, "Writing now: " + printable(writer));
  }
  if (status.pause) invocation.answer({}, '\n' + printable(*status.pause) + '.');
  return 0;
}

}  // namespace

std::vector<Command> migration_commands(const SharedOptions& options) {
  using interlock::Parameter;
  const Parameter steps{"--steps COUNT", "The most migrations to run"};
  const Parameter dry_run{"--dry-run", "Show what it would do, and change nothing"};
  const Parameter accept_redis{"--accept-redis",
                               "First record that all writers now use this Redis"};
  const Parameter assume{"--assume OUTCOME",
                         "applied or not-applied, for a statement whose outcome is unknown",
                         Parameter::Kind::single, one_of({"applied", "not-applied"})};
  const auto create = [options](Invocation& invocation) {
    const std::vector<std::string> files = create_migration(
        invocation.text("--dir").value_or(options->migrations), *invocation.text("NAME"));
    std::string text = printable(files[0]);
    if (files.size() > 1) text += '\n' + printable(files[1]);
    invocation.answer(files, text);
    return 0;
  };
  return {
      {"clickhouse", "Migrate ClickHouse, sync it from PostgreSQL and rebuild its views"},
      {"clickhouse new",
       "Write an empty migration",
       {{"NAME", "Such as create_events", Parameter::Kind::required}, folder_parameter()},
       {"clickhouse new create_events"},
       create},
      operation(options,
                {"clickhouse migrate",
                 "Pause the writers and apply the pending migrations",
                 {folder_parameter(),
                  {"--to VERSION", "Stop after this version"},
                  steps,
                  dry_run,
                  wait_parameter(),
                  {"--out-of-order", "Also apply versions older than the newest applied one"},
                  {"--accept-changed", "Record applied files that have been edited as they are"},
                  accept_redis,
                  assume,
                  {"--abandon", "Forget a half-applied migration, undoing none of it"}},
                 {"clickhouse migrate", "clickhouse migrate --to 20270102150405 --dry-run"}},
                migrate),
      operation(options,
                {"clickhouse rollback",
                 "Pause the writers and undo the last migration",
                 {folder_parameter(),
                  {"--to VERSION", "Undo everything after this version; 0 undoes all"},
                  steps,
                  dry_run,
                  wait_parameter(),
                  accept_redis,
                  assume},
                 {"clickhouse rollback", "clickhouse rollback --steps 3"}},
                roll_back),
      operation(options,
                {"clickhouse status",
                 "Show migrations, syncs, rebuilds and old tables",
                 {folder_parameter()},
                 {"clickhouse status"}},
                show_status),
      operation(options,
                {"clickhouse baseline",
                 "Record migrations as applied without running them",
                 {folder_parameter(),
                  {"--to VERSION", "The last one, or 0 for none (default: another tool's history)"},
                  dry_run},
                 {"clickhouse baseline", "clickhouse baseline --to 12"}},
                baseline)};
}

}  // namespace interlock::clickhouse

// Warehouse's methods for migrations.

#include <fmt/format.h>

#include "clickhouse/migrate/migrator.hpp"
#include "clickhouse/migrate/other_tools.hpp"
#include "clickhouse/writers_redis.hpp"

namespace interlock::clickhouse {
namespace {

using State = Standing::State;
using Planner = decltype(plan_migration);

std::vector<MigrationRun> describe(const std::vector<Step>& steps) {
  std::vector<MigrationRun> runs;
  runs.reserve(steps.size());
  for (const Step& step : steps) runs.push_back(step.describe());
  return runs;
}

std::vector<MigrationRun> change_schema(Site& site, Planner& plan, const MigrateOptions& options,
                                        const Observer& observer) {
  if (options.accept_redis && !options.dry_run) accept_writers_redis(site);
  const MigrationFolder folder = list_migrations(site.options.migrations);
  const auto steps_after = [&](const History& history) {
    const Topology& topology = history.topology();
    if (history.standings().empty()) require_sight_of_all_tables(site.clickhouse(), topology);
    refuse_foreign_histories(find_foreign_histories(site.clickhouse(), topology), folder, history);
    std::vector<Step> steps = plan(folder, history, options);
    check_statements(site.clickhouse(), topology, steps);
    return steps;
  };
  if (options.dry_run) {
    const History history{site.clickhouse(), site.topology()};
    history.require_shared();
    return describe(steps_after(history));
  }

  Migrator migrator{site, observer};
  migrator.publish_half_applied(folder);
  if (options.assume) migrator.require_no_running_statement();
  std::vector<Step> steps = steps_after(migrator.history());
  if (!steps.empty() && migrator.history().create_table()) steps = steps_after(migrator.history());
  if (options.accept_changed) {
    for (const Standing& changed : changed_migrations(folder, migrator.history())) {
      migrator.record(changed, State::applied);
    }
  }
  migrator.run(steps);
  return describe(steps);
}

}  // namespace

std::vector<MigrationRun> Warehouse::migrate(const MigrateOptions& options,
                                             const Observer& observer) const {
  return change_schema(*site_, plan_migration, options, observer);
}

std::vector<MigrationRun> Warehouse::rollback(const MigrateOptions& options,
                                              const Observer& observer) const {
  return change_schema(*site_, plan_rollback, options, observer);
}

std::vector<MigrationRun> Warehouse::baseline(const MigrateOptions& options,
                                              const Observer& observer) const {
  const MigrationFolder folder = list_migrations(site_->options.migrations);
  Migrator migrator{*site_, observer};
  History& history = migrator.history();
  const auto others = find_foreign_histories(site_->clickhouse(), history.topology());
  std::vector<Standing> records = plan_baseline(others, folder, history, options.to);
  if (!options.dry_run) {
    if (history.create_table()) records = plan_baseline(others, folder, history, options.to);
    for (const Standing& standing : records) migrator.record(standing, standing.state);
    migrator.publish_half_applied(folder);
  }
  std::vector<MigrationRun> runs;
  for (const Standing& standing : records) {
    if (standing.is_applied()) runs.push_back({standing.version, standing.name, {}});
  }
  return runs;
}

std::optional<MigrationRun> Warehouse::abandon_migration(const Observer& observer) const {
  Migrator migrator{*site_, observer};
  const std::optional<Standing> half = migrator.history().half_applied();
  if (half) {
    Patience{observer, site_->options.wait}.await_statements(
        site_->clickhouse(), site_->topology(),
        fmt::format("startsWith(query_id, {})", quote_string(pause_prefix)));
    migrator.record(*half, half->going_up ? State::pending : State::applied);
  }
  migrator.publish_half_applied({});
  return half ? std::optional{MigrationRun{half->version, half->name, {}}} : std::nullopt;
}

}  // namespace interlock::clickhouse

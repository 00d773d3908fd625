// Warehouse's methods for migrations.

#include <fmt/format.h>

#include "clickhouse/migrate/migrator.hpp"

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
  const MigrationFolder folder = list_migrations(site.options.migrations);
  if (options.dry_run) {
    return describe(plan(folder, History{site.clickhouse(), site.options.cluster}, options));
  }
  Migrator migrator{site, observer};
  migrator.publish_half_applied();
  if (options.assume) migrator.require_no_running_statement();
  const std::vector<Step> steps = plan(folder, migrator.history(), options);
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
  const std::uint64_t last = options.to ? *options.to : golang_migrate_version(site_->clickhouse());
  require_version(folder, last);
  Migrator migrator{*site_, observer};
  std::vector<Standing> adopted;
  for (const auto& [version, files] : folder) {
    if (version > last || migrator.history().of(version).is_applied()) continue;
    adopted.push_back(
        {.version = version, .name = files.name, .checksum = Script::read(files.up).checksum});
  }
  std::vector<MigrationRun> runs;
  for (const Standing& standing : adopted) {
    if (!options.dry_run) migrator.record(standing, State::applied);
    runs.push_back({standing.version, standing.name, {}});
  }
  if (!options.dry_run) migrator.publish_half_applied();
  return runs;
}

std::optional<MigrationRun> Warehouse::abandon_migration(const Observer& observer) const {
  Migrator migrator{*site_, observer};
  const std::optional<Standing> half = migrator.history().half_applied();
  if (half) {
    Patience{observer, site_->options.wait}.await_statements(
        site_->clickhouse(), fmt::format("startsWith(query_id, {})", quote_string(pause_prefix)));
    migrator.record(*half, half->going_up ? State::pending : State::applied);
  }
  migrator.publish_half_applied();
  return half ? std::optional{MigrationRun{half->version, half->name, {}}} : std::nullopt;
}

}  // namespace interlock::clickhouse

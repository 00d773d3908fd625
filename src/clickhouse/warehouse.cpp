#include <future>
#include <mutex>

#include <fmt/format.h>

#include "clickhouse/migrate/migrator.hpp"
#include "clickhouse/rebuild/rebuilder.hpp"
#include "clickhouse/status.hpp"
#include "clickhouse/sync/sync.hpp"
#include "support/host.hpp"
#include "support/random.hpp"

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

/// Runs `work` as a registered writer, once no pause is in the way.
SyncResult as_writer(Site& site, const std::string& sync, const Observer& observer,
                     const std::function<SyncResult()>& work) {
  for (;;) {
    Patience{observer, site.options.wait}.await([&]() -> std::vector<std::string> {
      if (const auto why = site.explain_pause()) return {"the end of a pause: " + *why};
      return {};
    });
    const Registry::Registration registration{
        site.registry,
        {"direct:" + random_hex(12), fmt::format("the sync {} on {}", sync, host_name())}};
    if (!site.is_paused()) return work();
  }
}

}  // namespace

Warehouse::Warehouse(Options options, std::string_view redis_url, const LeaseOptions& leases)
    : site_{std::make_shared<Site>(std::move(options), redis_url, leases)} {}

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

Status Warehouse::status() const {
  const History history{site_->clickhouse(), site_->options.cluster};
  Status status;
  status.migrations = migration_status(*site_, history);
  status.pause = explain_half_applied(*site_, history);
  if (!status.pause) status.pause = site_->explain_pause();
  status.running_writers = site_->registry.running();
  status.syncs = sync_status(*site_);
  status.views = view_status(*site_);
  status.old_tables = old_tables(site_->clickhouse());
  return status;
}

SyncResult Warehouse::sync(const std::string& name, const Observer& observer) const {
  const int workers = sync_named(site_->options, name).workers;
  const std::int64_t pending = observer.progress ? sync_status(*site_, name).pending_events : 0;
  std::mutex mutex;
  std::int64_t done = 0;
  const auto should_stop = [&](std::int64_t rows) {
    if (const std::lock_guard lock{mutex}; observer.progress) {
      done += rows;
      observer.progress(done, std::max(done, pending));
    }
    return observer.stop.stop_requested() || site_->is_paused();
  };
  const auto finish_share = [&](int worker) {
    const Observer quiet{.stop = observer.stop};
    SyncResult total;
    while (!total.reached_end_of_table) {
      if (observer.stop.stop_requested()) throw Interrupted{"the sync was stopped"};
      const SyncResult part = as_writer(*site_, name, worker == 0 ? observer : quiet, [&] {
        return run_sync(*site_, name, worker, workers, should_stop);
      });
      total += part;
      total.reached_end_of_table = part.reached_end_of_table;
    }
    return total;
  };
  std::vector<std::future<SyncResult>> others;
  for (int worker = 1; worker < workers; ++worker) {
    others.push_back(std::async(std::launch::async, finish_share, worker));
  }
  SyncResult total = finish_share(0);
  for (std::future<SyncResult>& other : others) total += other.get();
  return total;
}

SyncResult Warehouse::retry_rejected(const std::string& name, const Observer& observer) const {
  return as_writer(*site_, name, observer, [&] { return retry_rejected_rows(*site_, name); });
}

RebuildResult Warehouse::rebuild(const std::string& view, const RebuildOptions& options,
                                 const Observer& observer) const {
  return Rebuilder{*site_, view, observer, site_->options.wait}.run(options);
}

void Warehouse::abandon_rebuild(const std::string& view, const Observer& observer) const {
  Rebuilder{*site_, view, observer, site_->options.wait}.abandon();
}

Verification Warehouse::verify(const std::string& view, const Observer& observer) const {
  return Rebuilder{*site_, view, observer, site_->options.wait}.verify();
}

}  // namespace interlock::clickhouse

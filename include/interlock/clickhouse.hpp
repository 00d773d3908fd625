#pragma once

// Migrations that pause writers, syncs from PostgreSQL and rebuilds of materialized views.

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/cli.hpp>
#include <interlock/clickhouse_client.hpp>
#include <interlock/clickhouse_migrations.hpp>
#include <interlock/clickhouse_rebuilds.hpp>
#include <interlock/clickhouse_syncs.hpp>

namespace interlock::clickhouse {

struct Options {
  /// As for Client. A program with nothing but writers needs none.
  std::string url{};
  /// PostgreSQL, for syncs.
  std::string database_url{};
  std::filesystem::path migrations = "db/clickhouse";
  /// Keeps the history of migrations on every host of this cluster.
  std::optional<std::string> cluster{};
  /// How long a migration or a rebuild waits for running writers before it gives up.
  Duration wait = std::chrono::minutes{5};
  /// How long a dead process's registrations and leases last.
  Duration lease_ttl = std::chrono::seconds{15};
  /// For the workers that sync and rebuild.
  std::string queue = "clickhouse";
  std::map<std::string, SyncOptions> syncs{};
  std::map<std::string, ViewOptions> views{};
};

/// Protects every worker with `writes_to_clickhouse`, and adds the workers and cron entries for the
/// syncs and views. Throws ConfigError.
void install(Workers& workers, const Options& options = {});

/// For `run_cli`: installs as above and adds `interlock clickhouse`. The file's `clickhouse:`,
/// `CLICKHOUSE_URL` and `DATABASE_URL` apply on top of `options`.
Extension extension(Options options = {});

/// Follows a long operation. Every member is optional.
struct Observer {
  /// What it is waiting for or has just done, as a sentence for people.
  std::function<void(std::string_view)> note{};
  /// Source rows during a rebuild or a verification, rows during a sync, or else migrations. It is
  /// called from one thread at a time.
  std::function<void(std::int64_t done, std::int64_t total)> progress{};
  /// Makes the operation throw Interrupted before its next statement.
  std::stop_token stop{};
};

struct Status {
  using Migration = MigrationStatus;
  using Sync = SyncStatus;
  using View = ViewStatus;
  using Table = OldTable;

  std::vector<Migration> migrations;
  /// Why writers are parked, and what to do about it.
  std::optional<std::string> pause;
  std::vector<std::string> running_writers;
  std::vector<Sync> syncs;
  std::vector<View> views;
  /// What rebuilds have replaced.
  std::vector<Table> old_tables;
};

struct Site;

/// What `interlock clickhouse` does, for a program to call. Thread-safe. Each operation throws
/// Error, with what to do next, if it is refused or fails.
class Warehouse {
 public:
  Warehouse(Options options, std::string_view redis_url, const LeaseOptions& leases = {});

  std::vector<MigrationRun> migrate(const MigrateOptions& = {}, const Observer& = {}) const;
  std::vector<MigrationRun> rollback(const MigrateOptions& = {}, const Observer& = {}) const;
  /// Records the files up to `to`, or else those that another tool has applied, without running
  /// them.
  std::vector<MigrationRun> baseline(const MigrateOptions& = {}, const Observer& = {}) const;
  /// Forgets a half-applied migration, undoing none of it, and lets the writers go.
  std::optional<MigrationRun> abandon_migration(const Observer& = {}) const;
  Status status() const;

  /// Sends every event that was committed before the call.
  SyncResult sync(const std::string& name, const Observer& = {}) const;
  /// Tries the rows that were set aside again.
  SyncResult retry_rejected(const std::string& name, const Observer& = {}) const;
  /// Settles a batch that may have landed and cannot safely be sent again, and then syncs.
  SyncResult assume_batch(const std::string& name, BatchOutcome, const Observer& = {}) const;
  /// Makes whatever a mirror lacks, and copies the rows that its table has. It goes on where an
  /// earlier call was stopped.
  SyncResult install_mirror(const std::string& name, const Observer& = {}) const;
  /// Sends every row again, and removes those that PostgreSQL does not have.
  SyncResult recopy_mirror(const std::string& name, const Observer& = {}) const;
  /// Removes a mirror from PostgreSQL, and keeps its ClickHouse table.
  void uninstall_mirror(const std::string& name, const Observer& = {}) const;
  /// Syncs, and then compares every row. Writes to the table can go on.
  MirrorComparison verify_mirror(const std::string& name, const Observer& = {}) const;

  /// Starts or continues a rebuild, whatever its flag says and however recent the last one is.
  RebuildResult rebuild(const std::string& view, const RebuildOptions& = {},
                        const Observer& = {}) const;
  /// Drops what an unfinished rebuild has made.
  void abandon_rebuild(const std::string& view, const Observer& = {}) const;
  Verification verify(const std::string& view, const Observer& = {}) const;

 private:
  std::shared_ptr<Site> site_;
};

}  // namespace interlock::clickhouse

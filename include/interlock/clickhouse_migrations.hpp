#pragma once

// What migrations take and return. `clickhouse::Warehouse` runs them.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <interlock/time.hpp>

namespace interlock::clickhouse {

struct MigrateOptions {
  /// The operator's word on a statement whose outcome is unknown.
  enum class Assumption { applied, not_applied };

  /// The last version to have applied afterwards. For a rollback, 0 means none.
  std::optional<std::uint64_t> to{};
  /// The most migrations to run. With neither this nor `to`, a rollback runs one.
  std::optional<std::int64_t> steps{};
  bool dry_run = false;
  /// Applies a version that is older than the newest applied one.
  bool out_of_order = false;
  /// Records the checksums of applied files that have been edited since.
  bool accept_changed = false;
  std::optional<Assumption> assume{};
  /// Says that every writer now registers in this Redis, whichever ClickHouse has on record.
  bool accept_redis = false;
};

/// A migration that ran, or that a dry run would run.
struct MigrationRun {
  std::uint64_t version = 0;
  std::string name;
  /// Without those that an earlier run completed.
  std::vector<std::string> statements;
};

struct MigrationStatus {
  std::uint64_t version = 0;
  std::string name;
  /// `pending`, `applied`, `changed`, `missing`, `running`, `failed`, `unknown`, or `foreign` if
  /// only another tool's history has it.
  std::string state;
  std::optional<Time> since{};
};

}  // namespace interlock::clickhouse

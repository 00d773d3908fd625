#pragma once

// Rebuilding and verifying materialized views. `Warehouse`, in clickhouse.hpp, does both.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <interlock/time.hpp>

namespace interlock::clickhouse {

struct ViewOptions {
  /// What the source is split by, for resuming. Unset means the start of its sorting key.
  std::optional<std::string> key{};
  /// The rest after a rebuild. Setting it turns the flag `rebuild_<view>` on by default; unset, the
  /// rest is a week.
  std::optional<Duration> every{};
  /// About how many source rows go between two checkpoints.
  std::int64_t batch_size = 10'000'000;
  /// For one run of the cron worker.
  Duration time_budget = std::chrono::minutes{4};
  /// Consents to losing from the target whatever a TTL has removed from the source.
  bool allow_ttl = false;
};

struct RebuildOptions {
  /// A SELECT that replaces the view's.
  std::optional<std::string> query{};
  bool allow_ttl = false;
  /// Unset means to the end.
  std::optional<Duration> time_budget{};
};

struct RebuildResult {
  enum class Kind { finished, over_time };

  Kind status = Kind::finished;
  /// After `over_time`, the key at which the next run goes on.
  std::optional<std::string> next_value{};
  /// After `finished`, where the target's earlier contents are, if they were kept.
  std::optional<std::string> old_table{};
  /// The longest that writers were paused, from the end of the last running one.
  Duration longest_pause{};
};

/// A view's target against what its query gives now, both as fully merged.
struct Verification {
  bool matches() const { return missing == 0 && unexpected == 0; }

  std::int64_t rows = 0;
  /// A row with a wrong value counts in both.
  std::int64_t missing = 0;
  std::int64_t unexpected = 0;
  std::vector<std::string> examples{};
};

struct ViewStatus {
  std::string name;
  /// `never rebuilt`, `rebuilding` or `rebuilt`.
  std::string state;
  std::optional<std::string> next_value{};
  std::optional<Time> finished_at{};
  /// While it is being rebuilt, the share of its ranges that are filled, from 0 to 1.
  std::optional<double> progress{};
};

struct OldTable {
  std::string name;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
};

}  // namespace interlock::clickhouse

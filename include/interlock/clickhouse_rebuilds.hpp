#pragma once

// Rebuilding and verifying materialized views. `Warehouse`, in clickhouse.hpp, does both.

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <interlock/errors.hpp>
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
  /// Consents to losing from the target what the source has forgotten, as through a TTL.
  bool allow_history_loss = false;
  /// A rebuild stops if more than this share of a target's keys, or of a total, would go.
  double max_loss = 0.05;
  /// Leaves the targets of the views that read this view's target as they are.
  bool skip_dependents = false;
  /// Vouches that no writer retries an insert into the source across a rebuild.
  bool assume_no_retries = false;
};

struct RebuildOptions {
  /// A SELECT that replaces the view's.
  std::optional<std::string> query{};
  bool allow_history_loss = false;
  /// Unset means to the end.
  std::optional<Duration> time_budget{};
  /// Goes on although more than `max_loss` would go.
  bool accept_differences = false;
  bool skip_dependents = false;
  /// Only reads, and returns the plan or throws the refusal.
  bool dry_run = false;
  /// Vouches that no writer will retry an insert that has reached the source.
  bool assume_no_retries = false;
};

/// A rebuilt table against the live one, both as fully merged.
struct TableDifferences {
  struct Total {
    std::string name;
    double before = 0;
    double after = 0;
  };

  std::string table;
  /// Of the live table. In a large one it is an estimate.
  std::int64_t keys = 0;
  std::int64_t added = 0;
  std::int64_t removed = 0;
  std::int64_t changed = 0;
  /// Millions of rows differ, so the counts come from a sample of the keys.
  bool is_sampled = false;
  std::vector<Total> totals{};
  /// If they stop the rebuild, a few of the rows that differ.
  std::vector<std::string> examples{};
};

struct RebuildResult {
  enum class Kind { finished, over_time, planned };

  Kind status = Kind::finished;
  /// After `over_time`, the key at which the next run goes on.
  std::optional<std::string> next_value{};
  /// After `finished`, where the target's earlier contents are, if they were kept.
  std::optional<std::string> old_table{};
  /// The longest that writers were paused, from the end of the last running one.
  Duration longest_pause{};
  /// After `finished`, one for each target.
  std::vector<TableDifferences> differences{};
  /// After `planned`, the steps as sentences.
  std::vector<std::string> plan{};
};

/// The rows themselves stand in a rebuild's way: too much would go, a retry would count twice,
/// or their order would decide the result. Nothing has changed, and the cron worker leaves the view
/// alone until somebody acts.
class RebuildStopped : public Error {
 public:
  explicit RebuildStopped(const std::string& message,
                          std::vector<TableDifferences> differences = {})
      : Error{message},
        differences_{
            std::make_shared<const std::vector<TableDifferences>>(std::move(differences))} {}
  /// Empty unless it stopped at the comparison.
  const std::vector<TableDifferences>& differences() const { return *differences_; }

 private:
  std::shared_ptr<const std::vector<TableDifferences>> differences_;
};

/// A view's target against what its query gives now, both as fully merged.
struct Verification {
  bool matches() const { return missing == 0 && unexpected == 0 && unjudged.empty(); }

  std::int64_t rows = 0;
  /// A row with a wrong value counts in both.
  std::int64_t missing = 0;
  std::int64_t unexpected = 0;
  std::vector<std::string> examples{};
  /// Columns of estimates, if any of those differ. They can do so without being wrong.
  std::vector<std::string> unjudged{};
};

struct ViewStatus {
  std::string name;
  /// `never rebuilt`, `rebuilding`, `stopped` or `rebuilt`.
  std::string state;
  std::optional<std::string> next_value{};
  std::optional<Time> finished_at{};
  /// While it is being rebuilt, the share of its ranges that are filled, from 0 to 1.
  std::optional<double> progress{};
  /// Why it is stopped.
  std::optional<std::string> problem{};
};

struct OldTable {
  std::string name;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
};

}  // namespace interlock::clickhouse

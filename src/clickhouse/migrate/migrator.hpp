#pragma once

#include "clickhouse/migrate/plan.hpp"
#include "clickhouse/pause.hpp"

namespace interlock::clickhouse {

/// Only the process that holds it changes the history.
inline constexpr std::string_view migrator_lease = "click_house:migrator";

/// Changes the history, as the only process that does so while it lives.
class Migrator {
 public:
  Migrator(Site& site, const Observer& observer);

  History& history() { return history_; }
  /// Pauses the writers, unless there are no steps.
  void run(const std::vector<Step>& steps);
  /// Records a migration as applied or pending without running anything.
  void record(Standing standing, Standing::State state);
  /// Makes Redis agree with the history on whether a migration is half applied.
  void publish_half_applied();
  /// Throws Error while ClickHouse is still running a statement of a dead migrator.
  void require_no_running_statement() const;

 private:
  void park_writers(const std::string& file_name);
  void prepare(const Pause& pause);
  void run_step(const Step& step, const Pause& pause);
  [[noreturn]] void fail(Standing standing, const Statement& statement, const Error& cause);

  Site& site_;
  const Observer& observer_;
  Patience patience_;
  Tenure tenure_;
  History history_;
  std::string database_;
};

}  // namespace interlock::clickhouse

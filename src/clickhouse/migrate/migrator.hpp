#pragma once

#include "clickhouse/migrate/plan.hpp"
#include "clickhouse/pause.hpp"

namespace interlock::clickhouse {

/// Changes the history, as the only process that does so while it lives.
class Migrator {
 public:
  /// Throws Error if the writers register in another Redis, or if the nodes share no history.
  Migrator(Site& site, const Observer& observer);

  History& history() { return history_; }
  /// Pauses the writers, unless there are no steps. The history needs its table by now.
  void run(const std::vector<Step>& steps);
  /// Records a migration as applied or pending without running anything.
  void record(Standing standing, Standing::State state);
  /// Makes Redis agree with the history on whether a migration is half applied.
  void publish_half_applied(const MigrationFolder& folder);
  /// Throws Error while ClickHouse is still running a statement of a dead migrator.
  void require_no_running_statement() const;

 private:
  void release_writers();
  void prepare(const Pause& pause);
  void run_step(const Step& step, const Pause& pause);
  [[noreturn]] void fail(Standing standing, const Script& script, const Error& cause,
                         bool had_no_effect);

  Site& site_;
  const Observer& observer_;
  Patience patience_;
  Tenure tenure_;
  History history_;
};

/// Throws Error, with the file and the line, for a statement that is known not to work here.
void check_statements(const Client& client, const Topology& topology,
                      const std::vector<Step>& steps);

}  // namespace interlock::clickhouse

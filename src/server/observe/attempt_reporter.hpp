#pragma once

#include "server/execute/attempt.hpp"

namespace interlock::server {

/// Writes the log lines and the metrics of one worker slot's attempts. Not thread-safe.
class AttemptReporter {
 public:
  explicit AttemptReporter(const Attempt& attempt)
      : attempt_{attempt},
        log_{attempt.job_log},
        worker_id_{"interlock_" + std::to_string(attempt.slot.number)} {}

  void started();
  /// Returns whether it wrote a line, which may have blocked.
  bool ended(const Ending& ending, const ResourceUsage& usage);

 private:
  void add_latency(telemetry::Fields& fields) const;
  void add_timing(telemetry::Fields& fields, const ResourceUsage& usage);
  Time wall_time(SteadyTime time);

  const Attempt& attempt_;
  JobLog& log_;
  std::string worker_id_;
  /// One moment by both clocks, which spares each line a reading of the wall clock.
  std::pair<SteadyTime, Time> clocks_;
};

}  // namespace interlock::server

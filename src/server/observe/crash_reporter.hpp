#pragma once

#include "server/execute/attempt.hpp"
#include "server/fetch/served_partitions.hpp"
#include "server/observe/monitor.hpp"
#include "support/fatal_signals.hpp"

namespace interlock::server {

/// Names the job that a fatal signal came from, in the log and in Redis, before the process dies.
class CrashReporter {
 public:
  CrashReporter(const std::string& identity, const ServedPartitions& partitions,
                store::Store& store, Monitor& monitor)
      : identity_{identity}, partitions_{partitions}, store_{store}, monitor_{monitor} {}

 private:
  void report(const FatalSignal& signal);
  void log(const Attempt* attempt, const job::Crash& crash);
  void record(const Attempt& attempt, const job::Crash& crash);

  const std::string& identity_;
  const ServedPartitions& partitions_;
  store::Store& store_;
  Monitor& monitor_;
  FatalSignalHandler handler_{[this](const FatalSignal& signal) { report(signal); }};
};

}  // namespace interlock::server

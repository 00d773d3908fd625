#pragma once

#include "server/admit/job_classes.hpp"
#include "server/fetch/served_partitions.hpp"
#include "server/observe/stuck_jobs.hpp"

namespace interlock::server {

/// Makes the text of `/metrics`. Thread-safe.
struct ServerMetrics {
  /// Queue sizes and latencies come from Redis, if it is `reachable`.
  std::string collect(bool reachable) const;
  /// For a process that is still waiting for Redis.
  static std::string before_start();

  const Workers& workers;
  SharedCore& core;
  const ServedQueues& queues;
  const ServedPartitions& partitions;
  JobClasses& classes;
  const StuckJobs& stuck_jobs;
  store::Store& store;
  Monitor& monitor;

 private:
  void expose_running_jobs(telemetry::Exposition& out) const;
  void expose_queues(telemetry::Exposition& out) const;
  void expose_source(const MetricSource& source, telemetry::Exposition& out) const;
};

}  // namespace interlock::server

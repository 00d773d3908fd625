#pragma once

#include <list>
#include <stop_token>

#include "server/heartbeat.hpp"
#include "server/maintenance/cron_scheduler.hpp"
#include "server/maintenance/per_primary_task.hpp"
#include "server/maintenance/queue_check.hpp"
#include "server/observe/activity_reporter.hpp"

namespace interlock::server {

/// What a server does in the background besides running jobs: the scheduler, cron, the patrols,
/// and the tasks of users and modules.
class Maintenance {
 public:
  Maintenance(Services& services, const Heartbeat& heartbeat)
      : services_{services}, heartbeat_{heartbeat}, activity_{services} {}

  void start();
  /// Call it only after `start`.
  void look_for_parked_jobs_now() { parking_->hurry(); }
  void request_stop();
  /// Waits for the threads.
  void finish();

 private:
  void start_rounds();
  void start_chores();

  Services& services_;
  const Heartbeat& heartbeat_;
  ActivityReporter activity_;
  QueueCheck queue_watch_{services_};
  CronScheduler cron_{services_};
  std::stop_source tasks_stop_;
  std::list<PeriodicTask> chores_;
  std::list<PerPrimaryTask> rounds_;
  PerPrimaryTask* parking_ = nullptr;
};

}  // namespace interlock::server

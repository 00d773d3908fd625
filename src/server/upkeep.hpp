#pragma once

#include <list>
#include <stop_token>

#include "server/activity_reporter.hpp"
#include "server/cron_clock.hpp"
#include "server/heartbeat.hpp"
#include "server/queue_watch.hpp"
#include "server/rounds.hpp"

namespace interlock::server {

/// What a server does in the background besides running jobs: the scheduler, cron, the patrols,
/// and the tasks of users and modules.
class Upkeep {
 public:
  Upkeep(Services& services, const Heartbeat& heartbeat)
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
  QueueWatch queue_watch_{services_};
  CronClock cron_{services_};
  std::stop_source tasks_stop_;
  std::list<Chore> chores_;
  std::list<Rounds> rounds_;
  Rounds* parking_ = nullptr;
};

}  // namespace interlock::server

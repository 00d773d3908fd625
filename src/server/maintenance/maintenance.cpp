#include "server/maintenance/maintenance.hpp"

#include "server/maintenance/parked_queue_poller.hpp"
#include "server/maintenance/patrols.hpp"
#include "server/maintenance/scheduler.hpp"
#include "server/worker_registry.hpp"

namespace interlock::server {

void Maintenance::start() {
  // Before the first fetch, which must not take a queue from Ruby.
  queue_watch_.step();
  start_rounds();
  start_chores();
}

void Maintenance::start_rounds() {
  const auto add = [&](const char* name, const char* activity, PerPrimaryTask::List list,
                       PerPrimaryTask::Step step) -> PerPrimaryTask& {
    return rounds_.emplace_back(name, activity, services_.health, services_.store, std::move(list),
                                std::move(step));
  };
  const auto all = [this] { return services_.partitions(services_.store); };
  const auto with_jobs = [this] { return services_.job_partitions(services_.store); };
  const auto services = std::ref(services_);
  const bool is_cluster = services_.store.database.is_cluster();

  add("scheduler", "enqueue due jobs", with_jobs, Scheduler{services_});
  add("recovery", "recover jobs", all, std::bind_front(recover_dead_servers, services));
  parking_ = &add("parking", "look for parked jobs", with_jobs, ParkedQueuePoller{services_});
  if (!cron_.partitions().empty()) {
    add("cron", "enqueue cron jobs", std::bind_front(&CronScheduler::partitions, &cron_),
        std::bind_front(&CronScheduler::step, &cron_));
  }
  if (is_cluster || !partitions_to_poll(services_).empty()) {
    add("lookout", "poll the queues", std::bind_front(partitions_to_poll, services),
        std::bind_front(poll_queues, services));
  }
  if (is_cluster) {
    add("shards", "look for new shards", with_jobs, [this](const store::Partitions& partitions) {
      return look_for_shards(services_, partitions, [this] { heartbeat_.hurry(); });
    });
  }
}

void Maintenance::start_chores() {
  const auto add = [&](const char* name, const char* activity, const auto& step,
                       HealthCheck::Effect effect = HealthCheck::Effect::stops_work) {
    chores_.emplace_back(name, activity, services_.health, step, effect);
  };
  add(
      "activity", "publish activity", [this] { return activity_.step(); },
      HealthCheck::Effect::harmless);
  add("queue-watch", "check the queues", [this] { return queue_watch_.step(); });
  const auto log = [this](std::string_view text, LogLevel level) {
    services_.logger.write(level, text);
  };
  for (const BackgroundTask& task : registry_of(services_.workers).tasks) {
    const TaskContext context{tasks_stop_.get_token(), services_.make_client({}),
                              services_.policy.flags(), log};
    add("task", task.activity.c_str(), [step = task.step, context] { return step(context); });
  }
}

void Maintenance::request_stop() {
  for (PeriodicTask& chore : chores_) chore.request_stop();
  for (PerPrimaryTask& rounds : rounds_) rounds.request_stop();
  tasks_stop_.request_stop();
}

void Maintenance::finish() {
  chores_.clear();
  rounds_.clear();
  if (heartbeat_.is_in_touch()) activity_.finish();
}

}  // namespace interlock::server

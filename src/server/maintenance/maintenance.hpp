#pragma once

#include <list>

#include "server/maintenance/per_primary_task.hpp"

namespace interlock::server {

/// The tasks that a server repeats in the background. Each starts as it is added.
class Maintenance {
 public:
  Maintenance(Health& health, store::Store& store) : health_{health}, store_{store} {}

  void add(const char* thread_name, const char* activity, std::function<Duration()> step,
           HealthCheck::Effect effect = HealthCheck::Effect::stops_work) {
    tasks_.emplace_back(thread_name, activity, health_, std::move(step), effect);
  }
  PerPrimaryTask& add_per_primary(const char* thread_name, const char* activity,
                                  PerPrimaryTask::List list, PerPrimaryTask::Step step) {
    return per_primary_.emplace_back(thread_name, activity, health_, store_, std::move(list),
                                     std::move(step));
  }
  /// For steps that take long.
  std::stop_token stop_token() const { return stop_.get_token(); }

  void request_stop() {
    for (PeriodicTask& task : tasks_) task.request_stop();
    for (PerPrimaryTask& task : per_primary_) task.request_stop();
    stop_.request_stop();
  }
  void join() {
    tasks_.clear();
    per_primary_.clear();
  }

 private:
  Health& health_;
  store::Store& store_;
  std::stop_source stop_;
  std::list<PeriodicTask> tasks_;
  std::list<PerPrimaryTask> per_primary_;
};

}  // namespace interlock::server

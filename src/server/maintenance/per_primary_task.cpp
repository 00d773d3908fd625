#include "server/maintenance/per_primary_task.hpp"

namespace interlock::server {
namespace {

constexpr Duration regroup_interval = std::chrono::seconds{1};

}  // namespace

PerPrimaryTask::PerPrimaryTask(const char* thread_name, const char* activity, Health& health,
                               store::Store& store, List list, Step step)
    : thread_name_{thread_name},
      activity_{activity},
      health_{health},
      store_{store},
      list_{std::move(list)},
      step_{std::move(step)} {
  const std::lock_guard lock{mutex_};
  add_thread();
}

PerPrimaryTask::~PerPrimaryTask() {
  request_stop();
  tasks_.clear();
}

void PerPrimaryTask::hurry() {
  const std::lock_guard lock{mutex_};
  if (stopping_) return;
  regroup_at_ = {};
  for (const PeriodicTask& task : tasks_) task.hurry();
}

void PerPrimaryTask::request_stop() {
  const std::lock_guard lock{mutex_};
  stopping_ = true;
  for (PeriodicTask& task : tasks_) task.request_stop();
}

void PerPrimaryTask::add_thread() {
  tasks_.emplace_back(thread_name_, activity_, health_,
                      [this, number = tasks_.size(), step = step_] {
                        const store::Partitions partitions = group(number);
                        return partitions.empty() ? regroup_interval : step(partitions);
                      });
}

store::Partitions PerPrimaryTask::group(std::size_t number) {
  std::unique_lock lock{mutex_};
  const SteadyTime now = steady_now();
  if (now >= regroup_at_ || groups_.empty()) {
    regroup_at_ = now + regroup_interval;
    // This may have to ask Redis, and the others go on meanwhile.
    lock.unlock();
    std::vector<store::Partitions> groups = store_.by_primary(list_());
    lock.lock();
    const bool has_changed = groups != groups_;
    groups_ = std::move(groups);
    if (has_changed && !stopping_) {
      for (std::size_t other = 0; const PeriodicTask& task : tasks_) {
        if (other++ != number) task.hurry();
      }
      while (tasks_.size() < groups_.size()) add_thread();
    }
  }
  return number < groups_.size() ? groups_[number] : store::Partitions{};
}

}  // namespace interlock::server

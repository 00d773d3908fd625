#include "web/tasks.hpp"

#include <algorithm>

#include "support/random.hpp"
#include "web/authenticator.hpp"
#include "web/wording.hpp"

namespace interlock::web {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t most_running = 8;
constexpr Duration success_shown_for = 30s;
constexpr Duration failure_shown_for = 10min;

}  // namespace

// All are told before the first is waited for.
Tasks::~Tasks() {
  for (Task& task : tasks_) task.progress.stop.request_stop();
}

std::string Tasks::start(std::string title, Kind kind, SteadyTime deadline, Work work) {
  std::unique_lock lock{mutex_};
  if (kind != Kind::unstoppable && count_running() >= most_running) {
    throw HttpError{429, "Too many changes are under way. Stop one, or wait for it to end."};
  }
  const auto task = tasks_.emplace(tasks_.end());
  task->id = random_hex(8);
  task->title = std::move(title);
  task->kind = kind;
  task->thread = std::jthread{[this, task, work = std::move(work)] { run(*task, work); }};
  if (!ending_.wait_until(lock, deadline, [&] { return task->ended.has_value(); }) || task->failed)
    return "";
  std::string outcome = std::move(task->outcome);
  tasks_.erase(task);
  return outcome;
}

void Tasks::run(Task& task, const Work& work) {
  std::string outcome;
  bool failed = false;
  try {
    outcome = work(task.progress);
  } catch (const std::exception& error) {
    outcome = error.what();
    failed = true;
  }
  const std::lock_guard lock{mutex_};
  task.outcome = std::move(outcome);
  task.failed = failed;
  task.ended = steady_now();
  ending_.notify_all();
}

void Tasks::stop(std::string_view id) {
  const std::lock_guard lock{mutex_};
  const auto task = std::ranges::find(tasks_, id, &Task::id);
  if (task != tasks_.end()) task->progress.stop.request_stop();
}

List Tasks::list() {
  const std::lock_guard lock{mutex_};
  tasks_.remove_if([](const Task& task) {
    return task.ended &&
           steady_now() > *task.ended + (task.failed ? failure_shown_for : success_shown_for);
  });
  List rows;
  for (const Task& task : tasks_) {
    const admin::BulkProgress& progress = task.progress;
    rows.emplace_back(
        Fields{{"id", task.id},
               {"title", task.title},
               {"running", !task.ended},
               {"measured", progress.total > 0},
               {"percent", percent_of(progress.read, progress.total)},
               {"changed", counted(progress.changed, "job")},
               {"stoppable", task.kind != Kind::unstoppable && !progress.stop.stop_requested()},
               {"outcome", task.outcome},
               {"failed", task.failed}});
  }
  return rows;
}

bool Tasks::any_running() {
  const std::lock_guard lock{mutex_};
  return count_running() > 0;
}

std::int64_t Tasks::count_running() const {
  return std::ranges::count_if(tasks_, [](const Task& task) { return !task.ended; });
}

}  // namespace interlock::web

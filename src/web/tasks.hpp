#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "admin/selection_changes.hpp"
#include "support/time.hpp"
#include "web/view.hpp"

namespace interlock::web {

/// Changes that may take long, each on a thread of its own. Thread-safe. The destructor stops them
/// and waits.
class Tasks {
 public:
  /// Returns what came of it, as a sentence.
  using Work = std::function<std::string(admin::BulkProgress&)>;

  enum class Kind { unstoppable, stoppable };

  ~Tasks();

  /// Returns the outcome if there is one by the deadline; otherwise `list` shows the task.
  std::string start(std::string title, Kind kind, SteadyTime deadline, Work work);
  void stop(std::string_view id);
  /// Those that run, and those that ended a moment ago.
  List list();
  bool any_running();

 private:
  struct Task {
    std::string id;
    std::string title;
    Kind kind = Kind::unstoppable;
    admin::BulkProgress progress;
    std::string outcome;
    bool failed = false;
    std::optional<SteadyTime> ended;
    std::jthread thread;
  };

  void run(Task& task, const Work& work);
  std::int64_t count_running() const;

  std::mutex mutex_;
  std::condition_variable ending_;
  std::list<Task> tasks_;
};

}  // namespace interlock::web

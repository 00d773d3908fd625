#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "server/services.hpp"
#include "store/processes.hpp"

namespace interlock::server {

/// Tells Redis that this process is alive and what it is doing, and receives its signals.
class Heartbeat {
 public:
  struct Hooks {
    std::function<store::JobCounts()> counts;
    std::function<void(std::string_view signal)> on_signal;
  };

  Heartbeat(Services& services, Hooks hooks);

  /// Beats once on this thread, which may throw, and from then on on its own.
  void start();
  void hurry() const;
  /// Beats a last time and removes the process. Jobs that it still holds run again after `delay`.
  void leave(Duration delay);

  /// Whether the last beat was answered, and recently.
  bool is_in_touch() const;
  /// Whether it has been so for long enough that any live server has been able to beat too.
  bool can_judge_others() const;

 private:
  void beat();
  std::vector<store::RunningJob> describe_running_jobs() const;

  Services& services_;
  Hooks hooks_;
  store::Store store_;
  Duration interval_;
  Time started_at_;
  std::shared_ptr<const std::vector<QueueOption>> described_queues_;
  std::string info_json_;
  store::JobCounts counted_;
  std::vector<std::string> handled_signals_;
  Duration round_trip_{};
  std::atomic<SteadyTime> last_beat_{};
  std::atomic<SteadyTime> in_touch_since_{};
  /// Keeps `hurry` from a chore that is starting or ending.
  mutable std::mutex chore_mutex_;
  std::unique_ptr<Chore> chore_;
};

}  // namespace interlock::server

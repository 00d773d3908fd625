#pragma once

// What is known about one class, and what holds it back.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "admin/controls.hpp"
#include "support/spelling.hpp"

namespace interlock::admin {

/// What a quick look finds: the servers' workers, and the first jobs of each queue and set.
struct Survey {
  /// `options` are the class's, if the caller knows them.
  Survey(Store& store, const std::string& class_name, const WorkerOptions* options);

  /// Every class that was seen.
  Names classes;
  /// Where the jobs of this class go. Empty if nothing says.
  Names queues;
};

/// The live Ruby processes on any of these queues; with no queues, all of them.
std::vector<std::string> ruby_processes_on(Store& store, const Names& queues);

struct Obstacle {
  /// `drop`, `defer`, `pause`, `pause_queue`, `pause_strategy`, `limit`, `pace`, `postponed`,
  /// `quarantine` or `no_server`.
  std::string kind;
  /// Such as `all of its jobs are dropped`.
  std::string effect;
  /// Who set it, if that is known.
  std::string by{};
  std::string reason{};
  std::optional<Time> since{};
  std::optional<Time> until{};
};

struct Waiting {
  std::int64_t enqueued = 0;
  std::int64_t parked = 0;
  /// In `schedule`; `scheduled` counts the others there.
  std::int64_t deferred = 0;
  std::int64_t scheduled = 0;
  std::int64_t retries = 0;
  std::int64_t busy = 0;
  /// False if some set was too large to read to its end, so that the counts are lower bounds.
  bool exact = true;
};

struct Diagnosis {
  std::vector<Obstacle> obstacles;
  Waiting waiting;
  Names queues;
  /// Live Ruby processes on those queues, which obey none of the obstacles.
  std::vector<std::string> ruby_processes;
};

/// Reads at most `most_jobs` of each queue and set.
Diagnosis diagnose(Store& store, const std::string& class_name, const WorkerOptions* options,
                   std::int64_t most_jobs);

}  // namespace interlock::admin

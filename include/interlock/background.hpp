#pragma once

// What a program or a module runs in a server besides jobs.

#include <functional>
#include <map>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/client.hpp>
#include <interlock/flags.hpp>
#include <interlock/logging.hpp>
#include <interlock/time.hpp>

namespace interlock {

/// What a server lends to its background tasks.
struct TaskContext {
  /// Fires when the server's jobs have ended. The server then waits for the current step.
  std::stop_token stop;
  /// Without client middleware.
  Client client;
  Flags flags;
  std::function<void(std::string_view message, LogLevel)> log;
};

/// Work that goes on, on a thread of its own, for as long as a server lives.
struct BackgroundTask {
  /// Completes "cannot ...", such as "relay the outbox".
  std::string activity;
  /// Returns the wait before it is called again; each server calls a copy of its own. If it throws,
  /// it is called again within a second, and the log shows when such a spell began and ended.
  std::function<Duration(const TaskContext&)> step;
};

/// One value in `/metrics`: a counter if the name ends in `_total`, and otherwise a gauge.
struct Sample {
  std::string name;
  std::string help;
  std::map<std::string, std::string> labels{};
  double value = 0;
};

/// Called for each scrape, perhaps from several threads. If it throws, its values are left out.
using MetricSource = std::function<std::vector<Sample>()>;

}  // namespace interlock

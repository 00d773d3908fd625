#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include <interlock/workers.hpp>

#include "support/access.hpp"

namespace interlock {

/// All that has been added to a Workers.
struct detail::WorkerRegistry {
  /// A class's jobs before and after a configuration file had its say.
  struct Reconfigured {
    Job declared;
    Job configured;
  };

  /// Records that a configuration file has changed a class's options from `declared`, which its
  /// code has, to `configured`. The class need not run here.
  void note_configured(std::string name, const WorkerOptions& declared,
                       const WorkerOptions& configured) {
    reconfigured.insert_or_assign(std::move(name),
                                  Reconfigured{Job{}.apply(declared), Job{}.apply(configured)});
  }

  std::map<std::string, WorkerDefinition, std::less<>> definitions;
  std::map<std::string, Reconfigured, std::less<>> reconfigured;
  std::vector<ServerMiddleware> server_middleware;
  std::vector<RunHook> run_hooks;
  std::vector<ClientMiddleware> client_middleware;
  std::vector<FailureHook> error_hooks;
  std::vector<FailureHook> death_hooks;
  std::vector<StartHook> start_hooks;
  std::vector<std::pair<std::string, Gate>> gates;
  std::map<std::string, PauseStrategy, std::less<>> pause_strategies;
  std::vector<CronEntry> cron_entries;
  std::vector<BackgroundTask> tasks;
  std::vector<MetricSource> metric_sources;
};

inline const detail::WorkerRegistry& registry_of(const Workers& workers) {
  return detail::Access::state_of(workers);
}

inline detail::WorkerRegistry& registry_of(Workers& workers) {
  return detail::Access::state_of(workers);
}

}  // namespace interlock

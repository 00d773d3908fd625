#pragma once

#include <concepts>
#include <exception>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <interlock/background.hpp>
#include <interlock/gates.hpp>
#include <interlock/job.hpp>
#include <interlock/worker.hpp>

namespace interlock {

/// A worker without its type. `perform` is called from several threads at once.
struct WorkerDefinition {
  std::string name;
  WorkerOptions options;
  std::function<Outcome(Context&)> perform;
};

/// Wraps each run of a job. Call `next` to go on, or return an Outcome in its place.
using ServerMiddleware = std::function<Outcome(Context&, const std::function<Outcome()>& next)>;

/// Called on the job's thread. What it throws is logged, and changes nothing for the job.
using FailureHook = std::function<void(const Context&, const std::exception&)>;

class Workers;
struct ServerOptions;
/// Called as each server starts, with its final options and its own copy of the workers, to add
/// what needs that server's Redis. If it throws, the server does not start.
using StartHook = std::function<void(Workers&, const ServerOptions&)>;

/// A job that is enqueued on a schedule, once for each tick however many servers know of it.
struct CronEntry {
  std::string name;
  /// Five or six fields and an optional zone, such as `30 2 * * * Europe/Berlin`.
  std::string cron;
  Job job;
  /// Whether a tick that passed while no server was running still fires, once.
  bool catch_up = true;
  /// Appends the time of enqueueing, in epoch seconds, to the arguments.
  bool date_as_argument = false;
  bool enabled = true;
  std::string description{};
};

/// What a program can run, and the code around each run. Fill it before starting a server.
class Workers {
 public:
  /// Each job gets a new `W`.
  template <Worker W>
  Workers& add() {
    return add<W>([] { return W{}; });
  }

  /// Each job runs on what `factory` returns: a new `W`, or a reference to a thread-safe one.
  template <Worker W, std::invocable Factory>
  Workers& add(Factory factory) {
    return add({std::string{W::name}, options_of<W>(), [make = std::move(factory)](Context& job) {
                  return detail::SignatureOf<W>::perform(make, job);
                }});
  }

  /// Throws ConfigError if the name is taken or an option is out of range.
  Workers& add(WorkerDefinition worker);
  /// Frees the name, if it is taken.
  Workers& remove(const std::string& name) {
    definitions_.erase(name);
    return *this;
  }

  /// Records that a configuration file has changed a class's options from `declared`, which its
  /// code has, to `configured`. The class need not run here.
  Workers& note_configured(std::string name, const WorkerOptions& declared,
                           const WorkerOptions& configured);
  /// Gives a job the options of its class, as configured, and keeps what the caller has changed.
  /// A server does this for the jobs of its clients and its cron entries.
  void apply_options(Job& job) const;

  /// The first one added is the outermost.
  Workers& use(ServerMiddleware middleware);
  /// For the jobs that workers and the command line enqueue.
  Workers& use_on_enqueue(ClientMiddleware middleware);
  /// After every failure.
  Workers& on_error(FailureHook hook);
  /// After a failure that will not be retried.
  Workers& on_death(FailureHook hook);
  Workers& on_start(StartHook hook);

  /// Asked before each job, after the built-in gates, in the order of adding. `name` shows in logs.
  Workers& add_gate(std::string name, Gate gate);
  /// For workers to name in their options.
  Workers& add_pause_strategy(std::string name, PauseStrategy strategy);
  /// Throws ConfigError if the name is taken or the expression is not supported.
  Workers& add_cron(CronEntry entry);
  Workers& add_task(BackgroundTask task);
  Workers& add_metrics(MetricSource source);

  /// Null if there is no such worker.
  const WorkerDefinition* find(std::string_view name) const;

  const auto& definitions() const { return definitions_; }
  const auto& server_middleware() const { return server_middleware_; }
  const auto& client_middleware() const { return client_middleware_; }
  const auto& error_hooks() const { return error_hooks_; }
  const auto& death_hooks() const { return death_hooks_; }
  const auto& start_hooks() const { return start_hooks_; }
  const auto& gates() const { return gates_; }
  const auto& pause_strategies() const { return pause_strategies_; }
  const auto& cron_entries() const { return cron_entries_; }
  const auto& tasks() const { return tasks_; }
  const auto& metric_sources() const { return metric_sources_; }

 private:
  /// A class's jobs before and after a configuration file had its say.
  struct Reconfigured {
    Job declared;
    Job configured;
  };

  std::map<std::string, Reconfigured, std::less<>> reconfigured_;
  std::map<std::string, WorkerDefinition, std::less<>> definitions_;
  std::vector<ServerMiddleware> server_middleware_;
  std::vector<ClientMiddleware> client_middleware_;
  std::vector<FailureHook> error_hooks_;
  std::vector<FailureHook> death_hooks_;
  std::vector<StartHook> start_hooks_;
  std::vector<std::pair<std::string, Gate>> gates_;
  std::map<std::string, PauseStrategy, std::less<>> pause_strategies_;
  std::vector<CronEntry> cron_entries_;
  std::vector<BackgroundTask> tasks_;
  std::vector<MetricSource> metric_sources_;
};

}  // namespace interlock

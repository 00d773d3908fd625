#pragma once

#include <concepts>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <interlock/background.hpp>
#include <interlock/gates.hpp>
#include <interlock/job.hpp>
#include <interlock/worker.hpp>

namespace interlock {

namespace detail {
struct Access;
struct WorkerRegistry;
}  // namespace detail

/// A worker without its type. `perform` is called from several threads at once.
struct WorkerDefinition {
  std::string name;
  WorkerOptions options;
  std::function<Outcome(Context&)> perform;
  /// Whether `perform` only waits for another process, so that it cannot be what crashes this one.
  bool runs_in_child = false;
};

/// Wraps each run of a job. Call `next` to go on, or return an Outcome in its place.
using ServerMiddleware = std::function<Outcome(Context&, const std::function<Outcome()>& next)>;

/// Called before each run and its middleware. Return an Outcome to end the job without running it.
/// For what has to follow the run, `attach` an object to the job and use its destructor. Unlike
/// middleware, this does not keep a thread while the job runs.
using RunHook = std::function<std::optional<Outcome>(Context&)>;

/// What it throws is logged, and changes nothing for the job.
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
  Workers();
  Workers(const Workers&);
  Workers(Workers&&) noexcept;
  Workers& operator=(const Workers&);
  Workers& operator=(Workers&&) noexcept;
  ~Workers();

  /// Each job gets a new `W`.
  template <Worker W>
  Workers& add() {
    return add<W>([] { return W{}; });
  }

  /// Each job runs on what `factory` returns: a new `W`, or a reference to a thread-safe one.
  template <Worker W, std::invocable Factory>
  Workers& add(Factory factory) {
    if constexpr (detail::HasSignature<W>) {
      return add({std::string{W::name}, options_of<W>(), [make = std::move(factory)](Context& job) {
                    return detail::SignatureOf<W>::perform(make, job);
                  }});
    } else {
      detail::refuse_signature<W>();
    }
  }

  /// Throws ConfigError if the name is taken or an option is out of range.
  Workers& add(WorkerDefinition worker);
  /// Frees the name, if it is taken.
  Workers& remove(const std::string& name);

  /// Gives a job the options of its class, as configured, and keeps what the caller has changed.
  /// A server does this for the jobs of its clients and its cron entries.
  void apply_options(Job& job) const;

  /// The first one added is the outermost.
  Workers& use(ServerMiddleware middleware);
  Workers& before_run(RunHook hook);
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
  /// The names of the workers, sorted.
  std::vector<std::string> names() const;

 private:
  friend struct detail::Access;

  detail::WorkerRegistry& state();
  const detail::WorkerRegistry& state() const;

  /// Null only after a move, which leaves it empty and usable.
  std::unique_ptr<detail::WorkerRegistry> registry_;
};

}  // namespace interlock

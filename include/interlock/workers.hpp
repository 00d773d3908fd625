#pragma once

#include <concepts>
#include <exception>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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

  /// The first one added is the outermost.
  Workers& use(ServerMiddleware middleware);
  /// For the jobs that workers and the command line enqueue.
  Workers& use_on_enqueue(ClientMiddleware middleware);
  /// After every failure.
  Workers& on_error(FailureHook hook);
  /// After a failure that will not be retried.
  Workers& on_death(FailureHook hook);

  /// Null if there is no such worker.
  const WorkerDefinition* find(std::string_view name) const;

  const auto& definitions() const { return definitions_; }
  const auto& server_middleware() const { return server_middleware_; }
  const auto& client_middleware() const { return client_middleware_; }
  const auto& error_hooks() const { return error_hooks_; }
  const auto& death_hooks() const { return death_hooks_; }

 private:
  std::map<std::string, WorkerDefinition, std::less<>> definitions_;
  std::vector<ServerMiddleware> server_middleware_;
  std::vector<ClientMiddleware> client_middleware_;
  std::vector<FailureHook> error_hooks_;
  std::vector<FailureHook> death_hooks_;
};

}  // namespace interlock

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "cli/detached.hpp"
#include "cli/session.hpp"
#include "cli/signals.hpp"
#include "config/server_options.hpp"
#include "http/monitoring.hpp"
#include "server/observe/server_metrics.hpp"
#include "server/options.hpp"
#include "server/worker_registry.hpp"
#include "store/queue_weights.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::cli {
namespace {

using namespace std::chrono_literals;

ServerOptions options_from(const Session& session) {
  ServerOptions options = session.server_options();
  if (session.has("--queue")) options.queues.clear();
  for (const std::string& queue : session.values("--queue")) {
    store::add_queue(options.queues, config::parse_queue(queue));
  }
  options.concurrency = static_cast<int>(
      session.integer("--concurrency", 1, config::most_threads).value_or(options.concurrency));
  options.shutdown_timeout = session.duration("--timeout").value_or(options.shutdown_timeout);
  options.catch_crashes = true;
  options.tag = session.text("--tag").value_or(options.tag);
  options.listen = session.parsed("--listen", ListenAddress::parse).value_or(options.listen);
  LogOptions& log = options.log;
  if (session.has("--verbose")) log.level = LogLevel::debug;
  if (session.has("--json")) log.format = LogFormat::json;
  log.level = session.parsed("--log-level", config::parse_log_level).value_or(log.level);
  log.format = session.parsed("--log-format", config::parse_log_format).value_or(log.format);
  return options;
}

void check_workers(const Session& session) {
  const Workers& workers = session.workers();
  if (registry_of(workers).definitions.empty() && registry_of(workers).cron_entries.empty() &&
      registry_of(workers).tasks.empty()) {
    session.note("there are no workers yet: add `workers:` to interlock.yml, or try --chaos");
  }
  Names names;
  for (const auto& [name, worker] : registry_of(workers).definitions) names.insert(name);
  for (const auto& [name, options] : session.configuration().foreign_classes) {
    if (const std::string hint = did_you_mean(name, names); !hint.empty()) {
      session.note(
          fmt::format("{} has no command and is not compiled in, so it does not run here{}",
                      in_quotes(name), hint));
    }
  }
}

/// A server together with the signals that steer it, from before it has started.
class ServerProcess {
 public:
  /// Null if it was told to stop while it waited for Redis.
  Server* start(const Session& session, const ServerOptions& options) {
    std::string reported;
    for (Duration wait = 50ms; !stopping_.stop_requested();
         wait = std::min<Duration>(2 * wait, 2s)) {
      const std::optional<std::string> obstacle = try_to_start(session.workers(), options);
      if (!obstacle) return server_.get();
      if (std::exchange(reported, *obstacle) != *obstacle)
        session.note(reported + "; still trying");
      const auto probes = answer_probes(options, *obstacle);
      sleep_unless_stopped(stopping_.get_token(), wait);
    }
    return nullptr;
  }

 private:
  /// Stands in for the server's listener between two tries.
  static std::unique_ptr<http::Listener> answer_probes(const ServerOptions& options,
                                                       const std::string& obstacle) {
    if (!options.listen) return nullptr;
    return http::listen(*options.listen,
                        {.metrics = server::ServerMetrics::before_start,
                         .obstacles = [obstacle] { return std::vector{obstacle}; }});
  }

  std::optional<std::string> try_to_start(const Workers& workers, const ServerOptions& options) {
    try {
      auto server = std::make_unique<Server>(workers, options);
      const std::lock_guard lock{mutex_};
      server_ = std::move(server);
      for (const int signal : early_signals_) pass_on(signal);
      return std::nullopt;
    } catch (const OutcomeUnknown& cause) {
      return cause.what();
    } catch (const RedisError& cause) {
      // Only a user without the rights is sure to stay refused.
      const std::string_view text = cause.what();
      if (text.find("NOPERM") != text.npos) throw;
      return cause.what();
    }
  }

  void react(int signal) {
    // A log that nobody reads any more must not end the jobs.
    if (signal == SIGPIPE) return;
    const std::lock_guard lock{mutex_};
    if (server_) return pass_on(signal);
    early_signals_.push_back(signal);
    if ((signal == SIGTERM || signal == SIGINT) && !stopping_.request_stop()) std::_Exit(1);
  }

  void pass_on(int signal) {
    if (signal == SIGTSTP) {
      server_->quiet();
    } else if (signal == SIGTTIN) {
      server_->log_running_jobs();
    } else {
      server_->stop();
    }
  }

  std::mutex mutex_;
  std::unique_ptr<Server> server_;
  std::vector<int> early_signals_;
  std::stop_source stopping_;
  SignalWatcher watcher_{{SIGTERM, SIGINT, SIGTSTP, SIGTTIN, SIGPIPE},
                         [this](int signal) { react(signal); }};
};

void run(Session& session) {
  ServerOptions options = options_from(session);
  check_workers(session);

  // It outlives the server, whose threads may be waiting for a Redis that is frozen.
  std::jthread last_resort;
  ServerProcess process;
  // It ends after the server has finished, and while Ctrl-C is still harmless.
  std::optional<PrivateRedis> private_redis;
  if (options.redis_url.empty()) {
    session.configuration().require_private_redis_is_allowed();
    private_redis.emplace([&](std::string_view message) { session.note(message); });
    options.redis_url = private_redis->url();
  }

  Server* server = process.start(session, options);
  if (server == nullptr) return;
  server->wait_for_stop();
  last_resort =
      std::jthread{[limit = server::shutdown_limit(options)](const std::stop_token& done) {
        if (sleep_unless_stopped(done, limit)) std::_Exit(0);
      }};
  if (server->wait() == Server::Ending::clean) return;
  // Those threads cannot be stopped, and their jobs must not run elsewhere while they go on.
  server->abandon();
  private_redis.reset();
  exit_at_once(0);
}

}  // namespace

std::vector<Command> run_commands() {
  return {{"run",
           "Run jobs until stopped",
           {{"-q,--queue NAME[,WEIGHT]", "A queue to serve (default: those of the workers)",
             Parameter::Kind::repeated},
            {"-c,--concurrency THREADS", "How many jobs run at once (default: 10)"},
            {"-t,--timeout DURATION", "How long a shutdown waits for jobs (default: 25s)"},
            {"-g,--tag TEXT", "Shown in process listings"},
            {"--listen HOST:PORT", "For /metrics, /healthz and /readyz, or off"},
            {"--log-level LEVEL", "debug, info, warn, error or off", Parameter::Kind::single,
             one_of({"debug", "info", "warn", "error", "off"})},
            {"--log-format FORMAT", "json, text, or auto for text on a terminal",
             Parameter::Kind::single, one_of({"json", "text", "auto"})},
            {"-v,--verbose", "The same as --log-level debug"},
            {"--chaos", "Add Chaos::SleepWorker and others to try things with"}},
           {"run --chaos", "run -q critical,3 -q default -c 20",
            "run -C config/sidekiq.yml -e production"},
           with_session(run)}};
}

}  // namespace interlock::cli

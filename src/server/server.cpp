#include <condition_variable>
#include <set>

#include <fmt/format.h>

#include <interlock/server.hpp>

#include "server/dispatcher.hpp"
#include "server/endpoints.hpp"
#include "server/heartbeat.hpp"
#include "server/patrols.hpp"
#include "server/upkeep.hpp"
#include "store/queues.hpp"
#include "support/text.hpp"
#include "support/url.hpp"

namespace interlock {

using namespace std::chrono_literals;
using namespace server;

namespace {

/// With the default timeout of 25 s, this stays within the 30 s that Kubernetes and Heroku give.
constexpr Duration time_to_obey_stop = 3s;
constexpr Duration time_to_settle = 10s;

ServerOptions checked(ServerOptions options) {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) throw ConfigError{rule};
  };
  constexpr Duration century = std::chrono::years{100};
  require(options.concurrency >= 1 && options.concurrency <= 10'000,
          "concurrency must be from 1 to 10000");
  require(options.shutdown_timeout >= 0s && options.shutdown_timeout <= century,
          "the shutdown timeout must be from 0s to 100 years");
  require(options.heartbeat_timeout >= 1s && options.heartbeat_timeout <= 24h,
          "the heartbeat timeout must be from 1s to 24h");
  require(options.max_retries >= 0, "max_retries must not be negative");
  require(options.dead.max_jobs >= 1 && options.dead.max_age > 0s,
          "the limits of the dead set must be positive");
  require(options.defer_delay > 0s, "the defer delay must be positive");
  require(!options.release_rate ||
              (options.release_rate->count > 0 && options.release_rate->period > 0s),
          "the release rate must be positive");
  for (const QueueOption& queue : options.queues) {
    require_name("a queue's name", queue.name);
    require(queue.weight.value_or(0) >= 0 && queue.weight.value_or(0) <= 1'000'000,
            "a queue's weight must be from 0 to 1000000");
  }
  return options;
}

}  // namespace

/// Starts the parts, and on its own thread fires stop tokens and leads the shutdown.
class Server::Parts {
 public:
  Parts(Workers workers, ServerOptions options)
      : services{std::move(workers), checked(std::move(options))},
        heartbeat{
            services,
            {[this] { return counts(); }, [this](std::string_view name) { on_signal(name); }}} {
    store::require_safe_redis(services.store);
    refuse_ruby_queues(services);
    try {
      start();
    } catch (...) {
      listener.reset();
      end_parts();
      throw;
    }
  }

  ~Parts() {
    stop(false);
    supervisor_.join();
    listener.reset();
  }

  void quiet() {
    if (services.floor.is_quiet()) return;
    services.floor.quiet();
    services.logger.write(LogLevel::info, "quiet: taking no more jobs");
    heartbeat.hurry();
  }

  void stop(bool hurry_if_stopping) {
    quiet();
    {
      const std::lock_guard lock{mutex_};
      if (!stop_jobs_at_) {
        stop_jobs_at_ = steady_now() + services.options.shutdown_timeout;
        services.logger.write(LogLevel::info, "shutting down");
      } else if (hurry_if_stopping) {
        stop_jobs_at_ = std::min(*stop_jobs_at_, steady_now());
      }
    }
    services.floor.alert_supervisor();
  }

  Ending wait() {
    std::unique_lock lock{mutex_};
    ended_.wait(lock, [this] { return ending_.has_value(); });
    return *ending_;
  }

  void log_running_jobs(LogLevel level) {
    const std::vector<Running> running = services.floor.running();
    services.logger.write(level, fmt::format("{} jobs are running", running.size()));
    for (const Running& job : running) {
      log_about(*job.batch, job.index, level, "running", steady_now() - job.started);
    }
  }

  bool ready() const {
    return heartbeat.is_in_touch() && services.policy.generation() > 0 &&
           !services.floor.is_quiet();
  }

  std::string metrics() { return collect_metrics(services, runners_, heartbeat.is_in_touch()); }

  Services services;
  Heartbeat heartbeat;
  std::unique_ptr<http::Listener> listener;

 private:
  void start() {
    services.floor.on_parked = [this](const HeldBatch& batch, std::uint32_t index) {
      note_limited(batch, index);
    };
    for (int seat = 0; seat < services.options.concurrency; ++seat) {
      runners_.push_back(std::make_unique<Runner>(services, seat));
    }
    if (services.options.listen) {
      listener = listen(*services.options.listen,
                        {[this] { return metrics(); }, [this] { return ready(); }});
    }
    heartbeat.start();
    log_start();

    upkeep_.start();
    services.policy.start([this] {
      services.floor.news().notify();
      upkeep_.look_for_parked_jobs_now();
      heartbeat.hurry();
    });
    dispatcher_.emplace(services, [this] { heartbeat.hurry(); });
    supervisor_ = std::thread{[this] { supervise(); }};
  }

  void log_start() {
    const auto served = services.queues();
    std::vector<std::string> queues;
    for (const QueueOption& queue : *served) queues.push_back(queue.name);
    telemetry::Fields fields = services.logger.fields();
    fields.text("identity", services.identity).text("redis", services.store.database.describe());
    fields.text("queues", fmt::format("{}", fmt::join(queues, ",")));
    fields.integer("concurrency", services.options.concurrency);
    if (listener) {
      fields.text("listen", host_and_port(services.options.listen->host, listener->port()));
    }
    services.logger.write(LogLevel::info, "Interlock " INTERLOCK_VERSION " started", fields);
    std::set<std::string> unserved;
    for (const auto& [name, worker] : services.workers.definitions())
      unserved.insert(worker.options.queue);
    for (const std::string& queue : queues) unserved.erase(queue);
    if (!unserved.empty()) {
      services.logger.write(
          LogLevel::warn,
          fmt::format("some workers' queues are not served here, so another server has to: {}",
                      fmt::join(unserved, ", ")));
    }
    if (queues.empty()) {
      services.logger.write(LogLevel::warn,
                            "there are no workers and no queues, so no job will run here");
    }
  }

  std::optional<SteadyTime> stop_jobs_at() {
    const std::lock_guard lock{mutex_};
    return stop_jobs_at_;
  }

  /// Fires stop tokens until `done`, and returns false if the deadline comes first.
  bool supervise_until(const auto& done, const auto& deadline) {
    while (!done()) {
      if (steady_now() >= deadline()) return false;
      services.floor.supervise(deadline());
    }
    return true;
  }

  void supervise() {
    name_this_thread("supervisor");
    Floor& floor = services.floor;
    const auto jobs_ended = [&] { return !floor.status().is_running_jobs; };
    const auto settled = [&] { return floor.status().is_settled; };
    const auto in = [](Duration wait) { return [at = steady_now() + wait] { return at; }; };

    supervise_until([&] { return stop_jobs_at().has_value(); }, SteadyTime::max);
    if (!supervise_until(jobs_ended, [&] { return *stop_jobs_at(); })) {
      services.logger.write(LogLevel::warn, "telling the running jobs to stop");
      floor.stop_all(StopReason::shutdown);
    }
    if (!supervise_until(jobs_ended, in(time_to_obey_stop))) {
      supervise_until(settled, in(1s));
      log_running_jobs(LogLevel::warn);
      announce(Ending::jobs_still_running);
      supervise_until(jobs_ended, SteadyTime::max);
    }
    if (!supervise_until(settled, in(time_to_settle))) {
      services.logger.write(LogLevel::error,
                            "Redis has not heard how some jobs ended, so they will run again");
    }
    end_parts();
    services.logger.write(LogLevel::info, "stopped");
    announce(Ending::clean);
  }

  void end_parts() {
    services.floor.close();
    upkeep_.request_stop();
    services.policy.stop();
    dispatcher_.reset();
    upkeep_.finish();
    heartbeat.leave(0s);
  }

  void announce(Ending ending) {
    services.logger.flush();
    const std::lock_guard lock{mutex_};
    ending_ = ending;
    ended_.notify_all();
  }

  void on_signal(std::string_view name) {
    if (name == "TSTP") quiet();
    if (name == "TERM" || name == "INT") stop(false);
    if (name == "TTIN") log_running_jobs(LogLevel::warn);
    if (!name.starts_with(store::cancel_prefix)) return;
    for (const Running& job : services.floor.running()) {
      const std::optional<job::Payload> payload = job::Payload::try_parse(job.payload());
      if (payload && payload->jid() == name.substr(store::cancel_prefix.size())) {
        services.floor.stop(job, StopReason::cancelled);
      }
    }
  }

  store::JobCounts counts() const {
    store::JobCounts total;
    for (const std::unique_ptr<Runner>& runner : runners_) {
      total.processed += runner->counts().processed;
      total.failed += runner->counts().failed;
    }
    return total;
  }

  void note_limited(const HeldBatch& batch, std::uint32_t index) {
    static constexpr telemetry::Metric parked{"sidekiq_concurrency_limit_deferred_jobs_total",
                                              "Jobs that a limit parked."};
    const job::Payload payload{batch.jobs.payloads[index]};
    services.counters.add(parked, {{"worker", std::string{payload.class_name()}}});
    log_about(batch, index, LogLevel::info, "concurrency_limit", std::nullopt);
  }

  void log_about(const HeldBatch& batch, std::uint32_t index, LogLevel level,
                 std::string_view status, std::optional<Duration> duration) {
    if (!services.logger.enabled(level)) return;
    const std::optional<job::Payload> payload = job::Payload::try_parse(batch.jobs.payloads[index]);
    if (!payload) return;
    const WorkerDefinition* worker = services.workers.find(payload->class_name());
    JobLog log{services.logger, services.options.max_retries};
    log.begin(*payload, batch.jobs.queue, worker != nullptr ? &worker->options : nullptr);
    log.line();
    log.write_status(level, status, duration, wall_now());
  }

  std::optional<Dispatcher> dispatcher_;

  std::mutex mutex_;
  std::condition_variable ended_;
  std::optional<SteadyTime> stop_jobs_at_;
  std::optional<Ending> ending_;

  std::vector<std::unique_ptr<Runner>> runners_;
  Upkeep upkeep_{services, heartbeat, runners_};
  std::thread supervisor_;
};

Server::Server(Workers workers, ServerOptions options)
    : parts_{std::make_unique<Parts>(std::move(workers), std::move(options))} {}

Server::~Server() = default;

void Server::quiet() {
  parts_->quiet();
}

void Server::stop() {
  parts_->stop(true);
}

Server::Ending Server::wait() {
  return parts_->wait();
}

void Server::abandon() {
  parts_->heartbeat.leave(2s);
  parts_->services.logger.flush();
}

void Server::log_running_jobs() {
  parts_->log_running_jobs(LogLevel::warn);
}

const std::string& Server::identity() const {
  return parts_->services.identity;
}

bool Server::ready() const {
  return parts_->ready();
}

std::string Server::metrics() const {
  return parts_->metrics();
}

std::optional<std::uint16_t> Server::port() const {
  return parts_->listener ? std::optional{parts_->listener->port()} : std::nullopt;
}

}  // namespace interlock

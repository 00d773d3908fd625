#include "server/launcher.hpp"

#include <set>
#include <system_error>

#include <fmt/format.h>
#include <unistd.h>

#include "lease/service.hpp"
#include "server/admit/cancellation.hpp"
#include "server/execute/thread_executor.hpp"
#include "server/maintenance/parked_queue_poller.hpp"
#include "server/maintenance/rescuer.hpp"
#include "server/maintenance/scheduler.hpp"
#include "server/maintenance/state_recorder.hpp"
#include "server/options.hpp"
#include "server/worker_registry.hpp"
#include "store/inspect/queues.hpp"
#include "support/host.hpp"
#include "support/random.hpp"
#include "support/url.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;

Workers after_start_hooks(Workers workers, const ServerOptions& options) {
  for (const StartHook& hook : std::vector{registry_of(workers).start_hooks})
    hook(workers, options);
  return workers;
}

}  // namespace

Launcher::Launcher(Workers workers, ServerOptions options, std::unique_ptr<Executor> executor)
    : workers_{after_start_hooks(std::move(workers), checked(options))},
      options_{std::move(options)},
      identity_{fmt::format("{}:{}:{}", host_name(), ::getpid(), random_hex(6))},
      executor_{executor ? std::move(executor)
                         : std::make_unique<ThreadExecutor>(
                               options_.concurrency, registry_of(workers_).server_middleware)},
      core_{executor_->capacity(),
            options_.heartbeat_timeout,
            {.wake_slot = [this](std::size_t slot) { executor_->wake(slot); },
             .on_parked = [this](const JobView& job) { monitor_.note_limited(job); }}},
      leases_{lease::leases_of(
          std::make_shared<lease::Service>(options_.redis_url, options_.leases, policy_.flags()))},
      heartbeat_{{identity_, workers_, options_, core_, queues_, partitions_, policy_, classes_,
                  clock_, monitor_},
                 [this](std::string_view name) { on_signal(name); }} {
  store::require_safe_redis(store_);
  const auto undo_start = [this] {
    core_.lock()->queue.quiet();
    listener_.reset();
    end_parts();
  };
  try {
    start();
  } catch (const std::system_error& cause) {
    undo_start();
    throw Error{fmt::format("cannot start the server's threads: {}", cause.what())};
  } catch (...) {
    undo_start();
    throw;
  }
}

Launcher::~Launcher() {
  stop(false);
  supervisor_.join();
  listener_.reset();
}

void Launcher::start() {
  for (std::size_t slot = 0; slot < executor_->capacity(); ++slot) {
    processors_.emplace_back(slot, Processor::Parts{services_, admission_, classes_, monitor_});
  }
  executor_->start(processors_);
  if (options_.catch_crashes) crash_reporter_.emplace(identity_, partitions_, store_, monitor_);
  if (options_.listen) {
    listener_ = http::listen(*options_.listen,
                             {.metrics = [this] { return metrics(); },
                              .obstacles = [this] { return obstacles(); },
                              .is_stuck = [this] { return stuck_jobs_.fill_every_slot(); }});
  }
  heartbeat_.start();
  log_start();
  start_maintenance();
  policy_.start(
      [this] {
        if (const auto cancels = policy_.cancels()) stop_cancelled_jobs(core_, *cancels);
        apply_new_limits(core_, classes_);
        core_.fetcher_wakeup.notify();
        parked_queue_poller_->hurry();
      },
      [this] { heartbeat_.hurry(); });
  fetcher_.emplace(PartitionFetcher::Parts{identity_, options_.dead, core_, monitor_,
                                           [this] { heartbeat_.hurry(); }},
                   options_.redis_url, queues_, policy_);
  supervisor_.start();
}

void Launcher::start_maintenance() {
  // Before the first fetch, which must not take a queue from Ruby.
  queue_check_.step();
  Maintenance& tasks = maintenance_;
  const auto all = [this] { return partitions_.all(store_); };
  const auto with_queues = [this] { return partitions_.with_queues(store_); };
  const auto polled = [this] { return partitions_.polled(store_); };

  tasks.add_per_primary("state", "record which jobs have started", all,
                        StateRecorder{identity_, socket_.scope(), core_, partitions_});
  tasks.add_per_primary(
      "rescuer", "recover jobs", all,
      Rescuer{identity_, socket_, options_.heartbeat_timeout, partitions_, monitor_});
  tasks.add_per_primary("scheduler", "enqueue due jobs", with_queues,
                        Scheduler{core_, clock_, options_.dead, monitor_});
  parked_queue_poller_ =
      &tasks.add_per_primary("parked", "look for parked jobs", with_queues,
                             ParkedQueuePoller{workers_, core_, policy_, queues_, peers_});
  if (!cron_.partitions().empty()) {
    tasks.add_per_primary("cron", "enqueue cron jobs",
                          std::bind_front(&CronScheduler::partitions, &cron_),
                          std::bind_front(&CronScheduler::step, &cron_));
  }
  if (partitions_.can_grow() || !polled().empty()) {
    tasks.add_per_primary("poller", "poll the queues", polled,
                          std::bind_front(&ServedPartitions::poll, &partitions_));
  }
  if (partitions_.can_grow()) {
    tasks.add_per_primary("shards", "look for new shards", with_queues,
                          [this](const store::Partitions& known) {
                            if (partitions_.add_new_shards(store_, known)) heartbeat_.hurry();
                            return 1s;
                          });
  }

  tasks.add(
      "activity", "publish activity", [this] { return activity_.step(); },
      HealthCheck::Effect::harmless);
  tasks.add(
      "cancels", "remove spent cancels",
      [this] {
        if (const auto cancels = policy_.cancels()) store::remove_spent_cancels(store_, *cancels);
        return 1s;
      },
      HealthCheck::Effect::harmless);
  tasks.add("stuck-jobs", "look for stuck jobs", [this] { return stuck_jobs_.step(); });
  tasks.add("queue-check", "check the queues", [this] {
    queue_check_.step();
    peers_.refresh(store_, clock_.now());
    return 1s;
  });
  const auto log = [this](std::string_view text, LogLevel level) {
    monitor_.logger.write(level, text);
  };
  for (const BackgroundTask& task : registry_of(workers_).tasks) {
    const TaskContext context{tasks.stop_token(), monitor_.make_client({}), policy_.flags(), log};
    tasks.add("task", task.activity.c_str(), [step = task.step, context] { return step(context); });
  }
}

void Launcher::end_parts() {
  maintenance_.request_stop();
  policy_.stop();
  fetcher_.reset();
  executor_.reset();
  maintenance_.join();
  if (heartbeat_.is_in_touch()) activity_.finish();
  heartbeat_.leave(0s);
}

void Launcher::quiet() {
  if (!core_.lock()->queue.quiet()) return;
  monitor_.logger.write(LogLevel::info, "quiet: taking no more jobs");
  heartbeat_.hurry();
}

void Launcher::stop(bool hurry_if_stopping) {
  quiet();
  supervisor_.begin_shutdown(hurry_if_stopping);
}

void Launcher::abandon() {
  heartbeat_.leave(2s);
  monitor_.logger.flush();
}

void Launcher::on_signal(std::string_view name) {
  if (name == "TSTP") quiet();
  if (name == "TERM" || name == "INT") stop(false);
  if (name == "TTIN") log_running_jobs();
}

std::vector<std::string> Launcher::obstacles() const {
  std::vector<std::string> all;
  if (core_.is_quiet()) all.emplace_back("it is quiet");
  if (!heartbeat_.is_in_touch()) all.emplace_back("Redis has not answered the heartbeat");
  if (policy_.generation() == 0) all.emplace_back("the flags have not been read yet");
  for (store::Problem& problem : monitor_.health.problems()) {
    if (problem.stops_work) all.push_back(std::move(problem.text));
  }
  return all;
}

std::optional<std::uint16_t> Launcher::port() const {
  return listener_ ? std::optional{listener_->port()} : std::nullopt;
}

void Launcher::log_running_jobs() {
  const std::vector<RunningJob> running = core_.lock()->slots.running();
  monitor_.logger.write(LogLevel::warn, fmt::format("{} jobs are running", running.size()));
  for (const RunningJob& job : running) {
    monitor_.log_about(job, LogLevel::warn, "running", steady_now() - job.started);
  }
}

void Launcher::log_start() {
  telemetry::Logger& logger = monitor_.logger;
  const std::vector<std::string> queues = queues_.names();
  telemetry::Fields fields = logger.fields();
  fields.text("identity", identity_).text("redis", store_.database.describe());
  fields.text("queues", fmt::format("{}", fmt::join(queues, ",")));
  fields.integer("concurrency", options_.concurrency);
  if (listener_) fields.text("listen", host_and_port(options_.listen->host, listener_->port()));
  logger.write(LogLevel::info, "Interlock " INTERLOCK_VERSION " started", fields);

  std::set<std::string> unserved;
  for (const auto& [name, worker] : registry_of(workers_).definitions)
    unserved.insert(worker.options.queue);
  for (const std::string& queue : queues) unserved.erase(queue);
  if (!unserved.empty()) {
    logger.write(
        LogLevel::warn,
        fmt::format("some workers' queues are not served here, so another server has to: {}",
                    fmt::join(unserved, ", ")));
  }
  if (queues.empty()) {
    logger.write(LogLevel::warn, "there are no workers and no queues, so no job will run here");
  }
}

}  // namespace interlock::server

#pragma once

#include <deque>

#include "http/monitoring.hpp"
#include "server/execute/executor.hpp"
#include "server/fetch/fetcher.hpp"
#include "server/heartbeat.hpp"
#include "server/maintenance/cron_scheduler.hpp"
#include "server/maintenance/maintenance.hpp"
#include "server/maintenance/queue_check.hpp"
#include "server/observe/activity_reporter.hpp"
#include "server/observe/crash_reporter.hpp"
#include "server/observe/server_metrics.hpp"
#include "server/processor.hpp"
#include "server/supervisor.hpp"
#include "server/worker_registry.hpp"
#include "support/process_socket.hpp"

namespace interlock::server {

/// Builds a server's parts, gives each what it needs of the others, and starts and ends them. No
/// part knows the launcher. Thread-safe.
class Launcher {
 public:
  /// Without an executor, jobs run on `options.concurrency` threads.
  Launcher(Workers workers, ServerOptions options, std::unique_ptr<Executor> executor = nullptr);
  ~Launcher();
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  // See the class Server for these.
  void quiet();
  void stop(bool hurry_if_stopping);
  void wait_for_stop() { supervisor_.wait_for_shutdown(); }
  Server::Ending wait() { return supervisor_.wait_for_end(); }
  void abandon();
  void log_running_jobs();
  const std::string& identity() const { return identity_; }
  /// Why it is not ready.
  std::vector<std::string> obstacles() const;
  std::string metrics() { return metrics_.collect(heartbeat_.is_in_touch()); }
  std::optional<std::uint16_t> port() const;

 private:
  void start();
  void start_maintenance();
  void end_parts();
  void on_signal(std::string_view name);
  void log_start();

  const Workers workers_;
  const ServerOptions options_;
  const std::string identity_;
  const ProcessSocket socket_{identity_};
  Monitor monitor_{workers_, options_};
  /// The heartbeat sets it.
  store::Clock clock_;
  /// For the jobs' own use, and for background work that can wait behind it. The fetcher, the
  /// heartbeat and the policy have connections of their own.
  store::Store store_{options_.redis_url};

  std::unique_ptr<Executor> executor_;
  SharedCore core_;
  ServedQueues queues_{workers_, options_, [this] { core_.fetcher_wakeup.notify(); }};
  PolicySource policy_{workers_, options_, monitor_.logger, monitor_.health, clock_};
  ServedPartitions partitions_{core_, queues_, workers_, store_};
  JobClasses classes_{workers_, policy_};
  Peers peers_;

  const Client client_ = monitor_.make_client(registry_of(workers_).client_middleware);
  const Leases leases_;
  const Conclusion conclusion_{workers_, options_.max_retries, peers_, monitor_.health};
  const Admission::Parts admission_{workers_, policy_, queues_, peers_, conclusion_};
  const Attempt::Services services_{core_,           store_,  clock_,          identity_, options_,
                                    monitor_.logger, client_, policy_.flags(), leases_};
  std::deque<Processor> processors_;

  Heartbeat heartbeat_;
  ActivityReporter activity_{classes_, core_, store_, clock_, monitor_.logger};
  StuckJobs stuck_jobs_{core_, monitor_};
  ServerMetrics metrics_{workers_, core_,       queues_, partitions_,
                         classes_, stuck_jobs_, store_,  monitor_};
  QueueCheck queue_check_{workers_, options_, queues_,        partitions_,
                          store_,   clock_,   monitor_.health};
  CronScheduler cron_{workers_, core_, store_, monitor_};
  Maintenance maintenance_{monitor_.health, store_};
  /// Set as the server starts.
  PerPrimaryTask* parked_queue_poller_ = nullptr;
  std::optional<CrashReporter> crash_reporter_;
  std::optional<Fetcher> fetcher_;
  std::unique_ptr<http::Listener> listener_;
  Supervisor supervisor_{
      core_, options_, monitor_.logger, {[this] { log_running_jobs(); }, [this] { end_parts(); }}};
};

}  // namespace interlock::server

#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/leases.hpp>
#include <interlock/logging.hpp>
#include <interlock/time.hpp>
#include <interlock/workers.hpp>

namespace interlock {

struct QueueOption {
  std::string name;
  /// If no queue has a weight, their order is strict. Otherwise a queue without one counts as 1.
  std::optional<int> weight{};
};

/// Where `/metrics`, `/healthz` and `/readyz` are served.
struct ListenAddress {
  /// Reads `HOST:PORT`, `HOST` or `PORT`; `off` gives no value. Throws ConfigError.
  static std::optional<ListenAddress> parse(std::string_view text);

  std::string host = "127.0.0.1";
  /// Unset means 3807 or, if that is taken, the next free port. 0 means any free port.
  std::optional<std::uint16_t> port{};
};

/// How much `dead` keeps. The oldest jobs go first.
struct DeadLimits {
  std::int64_t max_jobs = 10'000;
  Duration max_age = std::chrono::days{180};
};

struct ServerOptions {
  std::string redis_url;
  /// Empty means the queues that the workers declare, with equal weights. The server then leaves
  /// any of them alone for as long as a live Ruby process serves it.
  std::vector<QueueOption> queues{};
  int concurrency = 10;
  /// How long a shutdown waits for running jobs before it fires their stop tokens.
  Duration shutdown_timeout = std::chrono::seconds{25};
  /// A server that is silent for this long counts as dead, and its jobs run again.
  Duration heartbeat_timeout = std::chrono::seconds{10};
  /// What `retry: true` means.
  int max_retries = 25;
  DeadLimits dead{};
  /// How long a deferred job waits, give or take a tenth.
  Duration defer_delay = std::chrono::minutes{5};
  /// How fast each class's parked jobs start after a pause, unless `interlock resume` says
  /// otherwise. Unset means as fast as the servers can run them.
  std::optional<Rate> release_rate = Rate{.count = 1000};
  /// Shown in process listings.
  std::string tag{};
  std::vector<std::string> labels{};
  LogOptions log{};
  /// Unset means no HTTP listener.
  std::optional<ListenAddress> listen = ListenAddress{};
  /// For `Context::leases`.
  LeaseOptions leases{};
  /// Handles fatal signals such as SIGSEGV, to log and blame the job that caused one before the
  /// process dies. `run_cli` sets it. Only one server in a process can have it.
  bool catch_crashes = false;
};

/// Runs jobs on threads of its own, from construction until it has shut down. Every member is
/// thread-safe. It leaves TERM and its like alone; `run_cli` connects them.
class Server {
 public:
  enum class Ending {
    clean,
    /// Some jobs ignore their stop tokens. They stay in flight and the heartbeat goes on.
    jobs_still_running,
  };

  /// Throws ConfigError for unusable options or an unsafe Redis, and RedisError if it cannot
  /// reach Redis.
  Server(Workers workers, ServerOptions options);
  /// Shuts down, and waits for every job however long it takes.
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  /// Takes no more jobs, for good. Running jobs carry on.
  void quiet();
  /// Begins a shutdown. A second call fires the stop tokens without waiting for the timeout.
  void stop();
  /// Blocks until a shutdown has begun, here or through Sidekiq's API.
  void wait_for_stop();
  /// Blocks until a shutdown has done what it can.
  Ending wait();
  /// After `jobs_still_running`, promises that the process is about to exit, so that those jobs
  /// run again soon and are not taken for the cause of a crash.
  void abandon();

  /// Logs what each thread is running.
  void log_running_jobs();

  /// `hostname:pid:nonce`, as in Sidekiq's process list.
  const std::string& identity() const;
  /// Whether it is in touch with Redis, takes jobs, and can do all of its work.
  bool ready() const;
  /// The text of `/metrics`.
  std::string metrics() const;
  /// The port of the HTTP listener.
  std::optional<std::uint16_t> port() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace interlock

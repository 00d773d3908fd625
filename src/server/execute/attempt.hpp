#pragma once

#include <interlock/client.hpp>

#include "job/crash_history.hpp"
#include "job/failure.hpp"
#include "redis/usage.hpp"
#include "server/admit/job_classes.hpp"
#include "server/core.hpp"
#include "server/execute/job_context.hpp"

namespace interlock::server {

/// What the job's code has used, as far as its executor can tell.
struct ResourceUsage {
  SteadyTime until;
  Duration cpu{};
  redis::Usage redis{};
};

/// How an attempt ended.
struct Ending {
  TransitionPointer transition{};
  /// For the log. Empty if there is nothing to tell.
  std::string_view status{};
  std::optional<job::Failure> failure{};
  /// One more field for the log, if the status calls for it.
  std::string_view detail_name{};
  std::string detail{};
  /// Set if the job only goes on waiting, which does not count as a run: the level of its line.
  std::optional<LogLevel> waits{};
};

/// One run of one job on a server. It holds nothing of the thread that it is on.
class Attempt final : public JobContext {
 public:
  /// What a running job can reach.
  struct Services {
    SharedCore& core;
    store::Store& store;
    const store::Clock& clock;
    const std::string& identity;
    const ServerOptions& options;
    telemetry::Logger& logger;
    const Client& client;
    const Flags& flags;
    const Leases& leases;
  };

  Attempt(WorkerSlot& own, const Services& server)
      : JobContext{own.stop, server.logger, server.options.max_retries},
        slot{own},
        services{server} {}

  /// Begins with the job that is now in the slot. Throws InvalidJob.
  void read_job(JobClasses& classes);
  bool has_read_job() const { return has_read_job_; }
  const FetchedJob& job() const { return *slot.job; }
  const JobClass& job_class() const { return *class_; }
  const job::CrashHistory& crash_history() const { return crash_history_; }
  /// By Redis's clock, as is all that is stored.
  Time now() const { return services.clock.now(); }
  Time started() const { return services.clock.at(slot.started); }
  /// How long it waited in its queue.
  std::optional<Duration> latency() const { return latency_; }

  enum class Start { among_others, as_only_suspect, not_yet };
  /// Tells Redis at once that the job's code is about to run, in case that ends the process.
  void announce(Start start);
  /// Admission is over, and the timeout counts.
  void mark_running();

  bool is_stopping() const override { return slot.stop_reason != StopReason::none; }
  void restart_timeout(Duration delay) override;
  void interrupt() override { stop(StopReason::middleware); }
  const Client& client() const override { return services.client; }
  const Flags& flags() const override { return services.flags; }
  const Leases& leases() const override { return services.leases; }

  WorkerSlot& slot;
  const Services& services;

 private:
  std::optional<std::string> read_cursor() override;
  void write_cursor(std::string_view json) override;
  bool should_yield(Duration budget) const override;
  void stop(StopReason reason) { services.core.lock()->slots.request_stop(slot, reason); }
  [[noreturn]] void stop_as_cancelled();
  void time_out_after(SteadyTime start);
  template <class Call>
  auto outlast_outage(const Call& call);

  std::shared_ptr<const JobClass> class_;
  bool has_read_job_ = false;
  bool is_only_suspect_ = false;
  job::CrashHistory crash_history_;
  std::optional<Duration> latency_;
};

}  // namespace interlock::server

#pragma once

#include <optional>
#include <string_view>
#include <thread>

#include "gates/jitter.hpp"
#include "job/failure.hpp"
#include "job/postponement.hpp"
#include "redis/usage.hpp"
#include "server/execute/attempt.hpp"
#include "server/execute/cpu_meter.hpp"
#include "server/services.hpp"

namespace interlock::server {

/// One job thread. It takes a job from the local queue, reads it, asks the gates, runs it, and
/// decides its transition. It never waits for Redis itself.
class Runner final : private Surroundings {
 public:
  Runner(Services& services, std::size_t seat);
  /// Waits for the thread, so close the local queue first.
  ~Runner() = default;

  /// Any thread may call it.
  store::JobCounts counts() const { return {processed_.get(), failed_.get()}; }

 private:
  /// How a job ended, for its last log line.
  struct Ending {
    void describe(telemetry::Fields& fields) const;

    TransitionPointer transition;
    std::string_view status;
    std::optional<job::Failure> failure{};
    /// One more field, if the status calls for it.
    std::string_view detail_name{};
    std::string detail{};
    /// Set if the job only goes on waiting, which does not count as a run: the level of its line.
    std::optional<LogLevel> waits{};
  };

  /// What may become of a job that has failed.
  enum class Next { retry, retry_without_postponing, dead };

  void work();
  TransitionPointer handle();
  TransitionPointer bury_unreadable(const InvalidJob& error);
  std::optional<Ending> ask_gates(const JobClass& route, Execution& execution);
  Ending obey(const gates::Rules::Decision& decision, const JobClass& route);
  bool is_cleared(const JobClass& route);
  Ending pass_on(const JobClass& route, Execution& execution);
  Ending run(const JobClass& route, Execution& execution);
  Ending conclude(Outcome outcome, const JobClass& route, Execution& execution);
  Ending after_exception(const std::exception& error, const JobClass& route, Execution& execution);
  Ending stopped(const JobClass& route, Execution& execution);
  std::optional<job::Postponement::Reason> outside_cause_of(const std::exception& error) const;
  Ending postpone(job::Postponement::Reason reason, const std::exception& error,
                  const JobClass& route, Execution& execution);
  Ending fail(const std::exception& error, Next next, const JobClass& route, Execution& execution);
  Ending finish(std::string_view status, const Execution& execution) const;
  bool may_have_cursor() const;
  void report(const Ending& ending, const JobClass& route);
  void report_wait(const Ending& ending, const JobClass& route);
  void add_timing(telemetry::Fields& fields, Duration duration, Duration cpu, Time end) const;
  template <class Call>
  auto outlast_outage(const Call& call);
  /// By Redis's clock, for all that is stored; and by this host's, for the log.
  Time now() const { return services_.clock.now(); }
  Time wall_time(SteadyTime time) const { return wall_start_ + (time - seat_.started); }

  const Client& client() const override { return services_.client; }
  const Flags& flags() const override { return services_.policy.flags(); }
  const Leases& leases() const override { return services_.leases; }
  std::optional<std::string> load_cursor(std::string_view jid) override;
  void save_cursor(std::string_view jid, std::string_view json) override;
  bool should_yield(Duration budget) const override;
  void interrupt() override { services_.floor.stop(seat_, StopReason::middleware); }
  void time_out_in(Duration from_now) override {
    services_.floor.set_timeout(seat_, steady_now() - seat_.started + from_now);
  }

  Services& services_;
  WorkerSlot& seat_;
  std::string worker_id_;
  std::shared_ptr<const JobClass> route_;
  JobLog log_;
  CpuMeter cpu_;
  gates::Jitter jitter_;
  JobMetrics::Tally processed_;
  JobMetrics::Tally failed_;

  // The current job.
  job::Payload payload_;
  bool awaits_trial_ = false;
  Time wall_start_;
  std::optional<Duration> latency_;
  redis::Usage redis_before_;
  /// Set if nothing that could block has happened since.
  std::optional<SteadyTime> ended_;

  std::jthread thread_;
};

}  // namespace interlock::server

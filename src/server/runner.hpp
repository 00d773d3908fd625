#pragma once

#include <optional>
#include <string_view>
#include <thread>

#include "gates/jitter.hpp"
#include "job/failure.hpp"
#include "redis/usage.hpp"
#include "server/cpu_meter.hpp"
#include "server/execution.hpp"
#include "server/routes.hpp"

namespace interlock::server {

/// One job thread. It takes a job from the floor, reads it, asks the gates, runs it, and decides
/// its fate. It never waits for Redis itself.
class Runner final : private Surroundings {
 public:
  Runner(Services& services, std::size_t seat);
  /// Waits for the thread, so close the floor first.
  ~Runner() = default;

  // Any thread may call these.
  store::JobCounts counts() const { return {processed_.get(), failed_.get()}; }
  void expose(telemetry::Exposition& out) const { routes_.expose(out); }
  void take_activity(store::ActivityByClass& activity) { routes_.take_activity(activity); }

 private:
  /// How a job ended, for its last log line.
  struct Ending {
    FatePointer fate;
    std::string_view status;
    std::optional<job::Failure> failure{};
    /// One more field, if the status calls for it.
    std::string_view detail_name{};
    std::string detail{};
  };

  void work();
  FatePointer handle();
  FatePointer bury_unreadable(const InvalidJob& error);
  std::optional<Ending> ask_gates(Route& route, Execution& execution);
  Ending obey(const gates::Rules::Decision& decision, Route& route);
  bool is_cleared(Route& route);
  std::shared_ptr<const store::Lot> limited_lot(Route& route);
  Ending run(Route& route, Execution& execution);
  Ending conclude(Outcome outcome, Route& route, Execution& execution);
  Ending after_exception(const std::exception& error, Route& route, Execution& execution);
  Ending stopped(Route& route, Execution& execution);
  Ending fail(const std::exception& error, bool may_retry, Route& route, Execution& execution);
  Ending finish(std::string_view status, const Execution& execution) const;
  bool may_have_cursor() const;
  void report(const Ending& ending, Route& route);
  void add_timing(telemetry::Fields& fields, Duration duration, Duration cpu, Time now) const;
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
  Seat& seat_;
  std::string worker_id_;
  Routes routes_;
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

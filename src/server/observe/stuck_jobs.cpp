#include "server/observe/stuck_jobs.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace interlock::server {

using namespace std::chrono_literals;

Duration StuckJobs::step() {
  const std::vector<RunningJob> running = core_.lock()->slots.running();
  const SteadyTime now = steady_now();
  std::set<std::pair<std::size_t, SteadyTime>> stuck;
  for (const RunningJob& job : running) {
    // A child process is killed in the end.
    if (!job.deadline || job.stage != WorkerSlot::Stage::running_here) continue;
    const Duration time_to_stop = std::clamp<Duration>(*job.deadline - job.started, 2s, 30s);
    if (now < *job.deadline + time_to_stop) continue;
    stuck.emplace(job.slot, job.started);
    if (logged_.contains({job.slot, job.started})) continue;
    monitor_.log_about(job, LogLevel::error, "stuck", now - job.started);
  }
  logged_ = std::move(stuck);
  count_ = logged_.size();

  const std::string cause = fmt::format(
      "{} of its {} threads run jobs that ignore their timeout; its log names them, and only their "
      "end or a restart helps",
      count(), core_.capacity());
  using Causes = HealthChecks::Causes;
  all_.report(fill_every_slot() ? Causes{{"run jobs", cause}} : Causes{});
  some_.report(count() > 0 && !fill_every_slot() ? Causes{{"use all of its threads", cause}}
                                                 : Causes{});
  return 500ms;
}

}  // namespace interlock::server

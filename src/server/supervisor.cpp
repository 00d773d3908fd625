#include "server/supervisor.hpp"

#include "server/options.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;

/// This has to fit within `shutdown_limit`.
constexpr Duration time_to_obey_stop = 3s;
constexpr Duration time_to_ack = 10s;
constexpr Duration time_to_log = 300ms;

}  // namespace

void Supervisor::begin_shutdown(bool hurry_if_begun) {
  {
    const std::lock_guard lock{mutex_};
    if (!stop_jobs_at_) {
      stop_jobs_at_ = steady_now() + options_.shutdown_timeout;
      give_up_at_ = steady_now() + shutdown_limit(options_) - time_to_log;
      logger_.write(LogLevel::info, "shutting down");
      changed_.notify_all();
    } else if (hurry_if_begun) {
      stop_jobs_at_ = std::min(*stop_jobs_at_, steady_now());
    }
    logger_.finish_by(*stop_jobs_at_);
  }
  core_.supervisor_wakeup.notify();
}

void Supervisor::wait_for_shutdown() {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [this] { return stop_jobs_at_.has_value(); });
}

Server::Ending Supervisor::wait_for_end() {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [this] { return ending_.has_value(); });
  return *ending_;
}

void Supervisor::supervise() {
  name_this_thread("supervisor");
  const auto jobs_ended = [&] { return core_.lock()->slots.load({}).busy == 0; };
  const auto acked = [&] { return core_.lock()->planner.is_acked(); };
  const auto in = [](Duration wait) { return [at = steady_now() + wait] { return at; }; };

  supervise_until([&] { return stop_jobs_at().has_value(); }, SteadyTime::max);
  if (!supervise_until(jobs_ended, [&] { return *stop_jobs_at(); })) {
    logger_.write(LogLevel::warn, "telling the running jobs to stop");
    const SharedCore::Lock core = core_.lock();
    for (WorkerSlot& slot : core->slots) core->slots.request_stop(slot, StopReason::shutdown);
  }
  if (!supervise_until(jobs_ended, in(time_to_obey_stop))) {
    supervise_until(acked, in(1s));
    hooks_.log_running_jobs();
    announce(Server::Ending::jobs_still_running);
    supervise_until(jobs_ended, SteadyTime::max);
  }
  if (!supervise_until(acked, in(std::min<Duration>(time_to_ack, give_up_at_ - steady_now())))) {
    logger_.write(LogLevel::error,
                  "Redis has not heard how some jobs ended, so they will run again");
  }
  hooks_.end_parts();
  logger_.write(LogLevel::info, "stopped");
  announce(Server::Ending::clean);
}

/// Fires stop tokens until `done`, and returns false if the deadline comes first.
bool Supervisor::supervise_until(const std::function<bool()>& done,
                                 const std::function<SteadyTime()>& deadline) {
  while (!done()) {
    SteadyTime next_look = deadline();
    if (steady_now() >= next_look) return false;
    std::vector<std::stop_source> due;
    {
      const SharedCore::Lock core = core_.lock();
      next_look = std::min(next_look, core->first_expiry());
      due = core->slots.due_to_stop(next_look);
    }
    // This runs the jobs' stop callbacks, so the lock must not be held.
    for (std::stop_source& source : due) source.request_stop();
    pollfd wakeup{core_.supervisor_wakeup.descriptor(), POLLIN, 0};
    if (poll_until({&wakeup, 1}, next_look)) core_.supervisor_wakeup.clear();
  }
  return true;
}

std::optional<SteadyTime> Supervisor::stop_jobs_at() {
  const std::lock_guard lock{mutex_};
  return stop_jobs_at_;
}

void Supervisor::announce(Server::Ending ending) {
  logger_.flush();
  const std::lock_guard lock{mutex_};
  ending_ = ending;
  changed_.notify_all();
}

}  // namespace interlock::server

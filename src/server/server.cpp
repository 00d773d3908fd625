#include <condition_variable>
#include <system_error>

#include <fmt/format.h>

#include <interlock/server.hpp>

#include "server/execute/runner.hpp"
#include "server/fetch/fetcher.hpp"
#include "server/heartbeat.hpp"
#include "server/maintenance/maintenance.hpp"
#include "server/maintenance/patrols.hpp"
#include "server/observe/endpoints.hpp"
#include "server/observe/notices.hpp"
#include "server/options.hpp"
#include "store/inspect/queues.hpp"

namespace interlock {

using namespace std::chrono_literals;
using namespace server;

namespace {

/// This has to fit within `shutdown_limit`.
constexpr Duration time_to_obey_stop = 3s;
constexpr Duration time_to_ack = 10s;
constexpr Duration time_to_log = 300ms;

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
    try {
      start();
    } catch (...) {
      listener_.reset();
      end_parts();
      throw;
    }
  }

  ~Parts() {
    stop(false);
    supervisor_.join();
    listener_.reset();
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
        give_up_at_ = steady_now() + shutdown_limit(services.options) - time_to_log;
        services.logger.write(LogLevel::info, "shutting down");
        changed_.notify_all();
      } else if (hurry_if_stopping) {
        stop_jobs_at_ = std::min(*stop_jobs_at_, steady_now());
      }
      services.logger.finish_by(*stop_jobs_at_);
    }
    services.floor.alert_supervisor();
  }

  Ending wait() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return ending_.has_value(); });
    return *ending_;
  }

  void wait_for_stop() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return stop_jobs_at_.has_value(); });
  }

  /// Why it is not ready.
  std::vector<std::string> obstacles() const {
    std::vector<std::string> all;
    if (services.floor.is_quiet()) all.emplace_back("it is quiet");
    if (!heartbeat.is_in_touch()) all.emplace_back("Redis has not answered the heartbeat");
    if (services.policy.generation() == 0) all.emplace_back("the flags have not been read yet");
    for (store::Problem& problem : services.health.problems()) {
      if (problem.stops_work) all.push_back(std::move(problem.text));
    }
    return all;
  }

  std::optional<std::uint16_t> port() const {
    return listener_ ? std::optional{listener_->port()} : std::nullopt;
  }

  std::string metrics() { return collect_metrics(services, heartbeat.is_in_touch()); }

  Services services;
  Heartbeat heartbeat;

 private:
  void start() {
    services.floor.on_parked = [this](const JobView& job) { note_limited(services, job); };
    for (int seat = 0; seat < services.options.concurrency; ++seat) {
      try {
        runners_.push_back(std::make_unique<Runner>(services, seat));
      } catch (const std::system_error& cause) {
        throw Error{fmt::format("cannot start more than {} job threads: {}", seat, cause.what())};
      }
    }
    if (services.options.listen) {
      listener_ = http::listen(*services.options.listen,
                               {[this] { return metrics(); }, [this] { return obstacles(); }});
    }
    heartbeat.start();
    log_start(services, port());

    upkeep_.start();
    services.policy.start([this] {
      count_running_jobs(services);
      services.floor.news().notify();
      upkeep_.look_for_parked_jobs_now();
      heartbeat.hurry();
    });
    dispatcher_.emplace(services, [this] { heartbeat.hurry(); });
    supervisor_ = std::thread{[this] { supervise(); }};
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
    LocalQueue& floor = services.floor;
    const auto jobs_ended = [&] { return !floor.status().is_running_jobs; };
    const auto acked = [&] { return floor.status().is_acked; };
    const auto in = [](Duration wait) { return [at = steady_now() + wait] { return at; }; };

    supervise_until([&] { return stop_jobs_at().has_value(); }, SteadyTime::max);
    if (!supervise_until(jobs_ended, [&] { return *stop_jobs_at(); })) {
      services.logger.write(LogLevel::warn, "telling the running jobs to stop");
      floor.stop_all(StopReason::shutdown);
    }
    if (!supervise_until(jobs_ended, in(time_to_obey_stop))) {
      supervise_until(acked, in(1s));
      server::log_running_jobs(services);
      announce(Ending::jobs_still_running);
      supervise_until(jobs_ended, SteadyTime::max);
    }
    if (!supervise_until(acked, in(std::min<Duration>(time_to_ack, give_up_at_ - steady_now())))) {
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
    changed_.notify_all();
  }

  void on_signal(std::string_view name) {
    if (name == "TSTP") quiet();
    if (name == "TERM" || name == "INT") stop(false);
    if (name == "TTIN") server::log_running_jobs(services);
    if (!name.starts_with(store::cancel_prefix)) return;
    for (const Running& job : services.floor.running()) {
      const std::optional<job::Payload> payload = job::Payload::try_parse(job.payload);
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

  std::unique_ptr<http::Listener> listener_;
  std::optional<Fetcher> dispatcher_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<SteadyTime> stop_jobs_at_;
  /// Written once, together with the first value of that.
  SteadyTime give_up_at_;
  std::optional<Ending> ending_;

  std::vector<std::unique_ptr<Runner>> runners_;
  Maintenance upkeep_{services, heartbeat};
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

void Server::wait_for_stop() {
  parts_->wait_for_stop();
}

Server::Ending Server::wait() {
  return parts_->wait();
}

void Server::abandon() {
  parts_->heartbeat.leave(2s);
  parts_->services.logger.flush();
}

void Server::log_running_jobs() {
  server::log_running_jobs(parts_->services);
}

const std::string& Server::identity() const {
  return parts_->services.identity;
}

bool Server::ready() const {
  return parts_->obstacles().empty();
}

std::string Server::metrics() const {
  return parts_->metrics();
}

std::optional<std::uint16_t> Server::port() const {
  return parts_->port();
}

}  // namespace interlock

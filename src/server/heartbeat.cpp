#include "server/heartbeat.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "job/payload.hpp"
#include "server/recovery.hpp"
#include "support/host.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;

/// Each beat rewrites the work hash, so large arguments are left out of it.
std::string abridged(std::string_view text) {
  constexpr std::size_t most_bytes = 8192;
  if (text.size() <= most_bytes) return std::string{text};
  const std::optional<job::Payload> payload = job::Payload::try_parse(text);
  if (!payload) return "{}";
  return job::Edit{*payload}
      .set_json("args", R"(["[too large to show]"])")
      .erase("error_message")
      .text();
}

}  // namespace

Heartbeat::Heartbeat(Services& services, Hooks hooks)
    : services_{services},
      hooks_{std::move(hooks)},
      store_{services.options.redis_url},
      interval_{std::min<Duration>(1s, services.options.heartbeat_timeout / 10)},
      started_at_{wall_now()} {}

void Heartbeat::start() {
  beat();
  const std::lock_guard lock{chore_mutex_};
  chore_ = std::make_unique<Chore>("heartbeat", "send the heartbeat", services_.logger, [this] {
    beat();
    return interval_;
  });
}

void Heartbeat::hurry() const {
  const std::lock_guard lock{chore_mutex_};
  if (chore_) chore_->hurry();
}

void Heartbeat::leave(Duration delay) {
  std::unique_lock lock{chore_mutex_};
  std::unique_ptr<Chore> chore = std::move(chore_);
  lock.unlock();
  if (!chore) return;
  chore.reset();
  try {
    beat();
    store::leave(store_, services_.identity, delay);
    // A doorbell may have rung at the last moment, or Redis may be too full to store a failure.
    if (delay == 0s) recover(store_, services_.identity);
  } catch (const Error& error) {
    services_.logger.write(LogLevel::error, fmt::format("cannot sign off: {}", error.what()));
  }
}

bool Heartbeat::is_in_touch() const {
  return steady_now() - last_beat_.load() < 3 * interval_;
}

// After an outage every heartbeat has run out, so the first server back must not bury the others.
bool Heartbeat::can_judge_others() const {
  return is_in_touch() &&
         steady_now() - in_touch_since_.load() >= std::max<Duration>(3 * interval_, 1s);
}

void Heartbeat::beat() {
  const ServerOptions& options = services_.options;
  if (auto queues = services_.queues(); queues != described_queues_) {
    store::ProcessInfo info{services_.identity,  host_name(), ::getpid(),
                            started_at_,         options.tag, options.labels,
                            options.concurrency, *queues,     INTERLOCK_VERSION};
    for (const auto& [name, worker] : services_.workers.definitions()) info.workers.push_back(name);
    info_json_ = store::to_json(info);
    described_queues_ = std::move(queues);
  }
  store::Beat beat{.identity = services_.identity,
                   .info_json = info_json_,
                   .concurrency = options.concurrency,
                   .status = {.beat = wall_now(),
                              .quiet = services_.floor.is_quiet(),
                              .rss_kilobytes = resident_kilobytes(),
                              .round_trip = round_trip_},
                   .running = describe_running_jobs(),
                   .timeout = options.heartbeat_timeout,
                   .total = hooks_.counts(),
                   .counted = counted_,
                   .handled_signals = handled_signals_};
  beat.status.busy = static_cast<int>(beat.running.size());
  services_.policy.describe(beat.status);

  // The deadline runs from before the request, so it passes here before it does in Redis.
  const SteadyTime sent = steady_now();
  store::BeatAnswer answer = store::beat(store_, beat);
  round_trip_ = steady_now() - sent;
  counted_ = beat.total;
  if (!is_in_touch() || !answer.was_alive) in_touch_since_ = steady_now();
  last_beat_ = sent;
  if (services_.floor.renew(sent + options.heartbeat_timeout, answer.was_alive)) {
    services_.logger.write(LogLevel::warn,
                           "the heartbeat had run out, so running jobs were told to stop and "
                           "fetched ones were handed back");
  }
  handled_signals_ = std::move(answer.signals);
  for (const std::string& signal : handled_signals_) hooks_.on_signal(signal);
}

std::vector<store::RunningJob> Heartbeat::describe_running_jobs() const {
  std::vector<store::RunningJob> jobs;
  for (const Running& job : services_.floor.running()) {
    jobs.push_back({std::to_string(job.seat), job.batch->jobs.queue, abridged(job.payload()),
                    wall_now() - (steady_now() - job.started)});
  }
  return jobs;
}

}  // namespace interlock::server

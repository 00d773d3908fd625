#include "server/heartbeat.hpp"

#include <array>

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
      home_{*services.floor.sources().front()},
      interval_{Contact::interval_for(services.options.heartbeat_timeout)},
      started_at_{wall_now()} {}

void Heartbeat::start() {
  beat();
  const std::lock_guard lock{chore_mutex_};
  chore_ = std::make_unique<Chore>("heartbeat", "send the heartbeat", services_.logger, [this] {
    beat();
    return interval_;
  });
  if (home_.holds_jobs()) return;
  shard_beats_ = std::make_unique<Rounds>(
      "heartbeat", "send the heartbeat to a primary", services_.logger, store_,
      [this] { return services_.job_partitions(store_); },
      [this](const store::Partitions& shards) { return beat_in_shards(shards); });
}

void Heartbeat::hurry() const {
  const std::lock_guard lock{chore_mutex_};
  if (chore_) chore_->hurry();
  if (shard_beats_) shard_beats_->hurry();
}

void Heartbeat::leave(Duration delay) {
  std::unique_lock lock{chore_mutex_};
  std::unique_ptr<Chore> chore = std::move(chore_);
  std::unique_ptr<Rounds> shard_beats = std::move(shard_beats_);
  lock.unlock();
  if (!chore) return;
  store::Partitions shards;
  for (const Source* source : services_.floor.sources()) {
    if (source->is_home() || !source->contact.is_in_touch()) continue;
    shards.push_back(&store_.partition(source->keys));
  }
  const bool tries_home = home_.holds_jobs() || is_in_touch();
  chore->request_stop();
  shard_beats.reset();
  chore.reset();

  // A last beat finds those that answer. Once `delay` runs anywhere, nothing may hold up the exit.
  std::vector<store::Partitions> groups;
  if (!shards.empty()) attempt([&] { groups = store_.by_primary(shards); });
  std::erase_if(groups,
                [&](const auto& group) { return !attempt([&] { beat_in_shards(group); }); });
  if (tries_home && attempt([&] { beat(); })) groups.push_back({&store_.home()});
  for (const store::Partitions& group : groups) {
    attempt([&] {
      for (const store::Partition* partition : group) sign_off(*partition, delay);
    });
  }
}

bool Heartbeat::attempt(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    services_.logger.write(LogLevel::error, fmt::format("cannot sign off: {}", error.what()));
    return false;
  }
}

void Heartbeat::sign_off(const store::Partition& partition, Duration delay) {
  if (delay > 0s && partition.keys == home_.keys && !home_.holds_jobs()) {
    // Jobs from the shards may still be using its slots.
    store::renew(std::array{&partition}, services_.identity, delay);
  } else if (!store::leave(partition, services_.identity, delay) && delay == 0s) {
    // A doorbell may have rung at the last moment, or Redis may be too full to store a failure.
    recover(partition, services_.identity);
  }
}

Duration Heartbeat::beat_in_shards(const store::Partitions& shards) {
  const SteadyTime sent = steady_now();
  const std::vector<bool> was_alive =
      store::renew(shards, services_.identity, services_.options.heartbeat_timeout);
  std::vector<Floor::Renewal> renewals;
  renewals.reserve(shards.size());
  for (const store::Partition* shard : shards) {
    renewals.push_back({&services_.floor.source(shard->keys), was_alive[renewals.size()]});
  }
  note_beat(renewals, sent);
  return interval_;
}

// The deadline runs from before the request, so it passes here before it does in Redis.
void Heartbeat::note_beat(std::span<const Floor::Renewal> renewals, SteadyTime sent) {
  for (const auto& [source, was_alive] : renewals) source->contact.answered(sent, was_alive);
  if (services_.floor.renew(renewals, sent + services_.options.heartbeat_timeout)) {
    services_.logger.write(LogLevel::warn,
                           "the heartbeat had run out, so running jobs were told to stop and "
                           "fetched ones were handed back");
  }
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

  const SteadyTime sent = steady_now();
  store::BeatAnswer answer = store::beat(store_, beat);
  round_trip_ = steady_now() - sent;
  counted_ = beat.total;
  note_beat(std::array{Floor::Renewal{&home_, answer.was_alive}}, sent);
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

#include "server/heartbeat.hpp"

#include <array>

#include <fmt/format.h>
#include <unistd.h>

#include "job/fields.hpp"
#include "job/payload.hpp"
#include "server/maintenance/recovery.hpp"
#include "server/worker_registry.hpp"
#include "store/inspect/queues.hpp"
#include "support/host.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;

/// Each beat rewrites the work hash, so large arguments and fields are left out of it.
std::string abridged(std::string_view text) {
  constexpr std::size_t most_bytes = 8192;
  if (text.size() <= most_bytes) return std::string{text};
  const std::optional<job::Payload> payload = job::Payload::try_parse(text);
  if (!payload) return "{}";
  std::string kept = R"({"args":["[too large to show]"])";
  for (const auto& [name, json] : payload->fields()) {
    const std::size_t size = name.size() + json.size();
    if (name == job::field::args || size > most_bytes / 8 || kept.size() + size > most_bytes)
      continue;
    kept.append(",\"").append(name).append("\":").append(json);
  }
  return kept + '}';
}

}  // namespace

Heartbeat::Heartbeat(const Parts& parts, std::function<void(std::string_view)> on_signal)
    : parts_{parts},
      on_signal_{std::move(on_signal)},
      store_{parts.options.redis_url},
      home_{parts.partitions.home()},
      interval_{Liveness::interval_for(parts.options.heartbeat_timeout)},
      started_at_{wall_now()} {}

void Heartbeat::start() {
  beat();
  const std::lock_guard lock{tasks_mutex_};
  home_beats_ = std::make_unique<PeriodicTask>("heartbeat", "send the heartbeat",
                                               parts_.monitor.health, [this] {
                                                 beat();
                                                 return interval_;
                                               });
  if (home_.has_queues()) return;
  shard_beats_ = std::make_unique<PerPrimaryTask>(
      "heartbeat", "send the heartbeat to a primary", parts_.monitor.health, store_,
      [this] { return parts_.partitions.with_queues(store_); },
      [this](const store::Partitions& shards) { return beat_in_shards(shards); });
}

void Heartbeat::hurry() const {
  const std::lock_guard lock{tasks_mutex_};
  if (home_beats_) home_beats_->hurry();
  if (shard_beats_) shard_beats_->hurry();
}

void Heartbeat::leave(Duration delay) {
  std::unique_lock lock{tasks_mutex_};
  std::unique_ptr<PeriodicTask> home_beats = std::move(home_beats_);
  std::unique_ptr<PerPrimaryTask> shard_beats = std::move(shard_beats_);
  lock.unlock();
  if (!home_beats) return;
  store::Partitions shards = parts_.partitions.reachable(store_);
  std::erase_if(shards, [this](const store::Partition* each) { return each->keys == home_.keys; });
  const bool tries_home = home_.has_queues() || is_in_touch();
  home_beats->request_stop();
  shard_beats.reset();
  home_beats.reset();

  // A last beat finds those that answer. Once `delay` runs anywhere, nothing may hold up the exit.
  std::vector<store::Partitions> groups;
  if (!shards.empty()) try_step([&] { groups = store_.by_primary(shards); });
  std::erase_if(groups,
                [&](const auto& group) { return !try_step([&] { beat_in_shards(group); }); });
  if (tries_home && try_step([&] { beat(); })) groups.push_back({&store_.home()});
  for (const store::Partitions& group : groups) {
    try_step([&] {
      for (const store::Partition* partition : group) sign_off(*partition, delay);
    });
  }
}

bool Heartbeat::try_step(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    parts_.monitor.logger.write(LogLevel::error, fmt::format("cannot sign off: {}", error.what()));
    return false;
  }
}

void Heartbeat::sign_off(const store::Partition& partition, Duration delay) {
  if (delay > 0s && partition.keys == home_.keys && !home_.has_queues()) {
    // Jobs from the shards may still be using its slots.
    store::renew(std::array{&partition}, parts_.identity, delay);
  } else if (!store::leave(partition, parts_.identity, delay) && delay == 0s) {
    // A watcher may have fetched at the last moment, or Redis may be too full to store a failure.
    recover(partition, parts_.identity);
  }
}

Duration Heartbeat::beat_in_shards(const store::Partitions& shards) {
  const SteadyTime sent = steady_now();
  const std::vector<store::Renewal> answers =
      store::renew(shards, parts_.identity, parts_.options.heartbeat_timeout);
  std::vector<Core::Renewal> renewals;
  renewals.reserve(shards.size());
  for (const store::Partition* shard : shards) {
    renewals.push_back(judge(parts_.partitions.state_of(*shard), answers[renewals.size()], sent));
  }
  note_beat(renewals, sent);
  return interval_;
}

Core::Renewal Heartbeat::judge(PartitionState& state, const store::Renewal& renewal,
                               SteadyTime sent) {
  const Liveness::Ownership ownership = state.liveness.answered(sent, renewal);
  if (ownership == Liveness::Ownership::lost_by_redis) {
    parts_.monitor.counters.add(data_losses, {});
    parts_.monitor.logger.write(
        LogLevel::error,
        "Redis has lost data: it was flushed, restarted from older data, or failed over to a "
        "replica "
        "that was behind. The jobs that this server holds will finish or be put back; others may "
        "be gone");
  }
  // A Cluster lists its queues apart from their jobs, which commands would not find without that.
  if (ownership == Liveness::Ownership::lost_by_redis && !state.has_queues()) {
    must_list_queues_ = true;
  }
  return {&state, ownership == Liveness::Ownership::intact};
}

// The deadline runs from before the request, so it passes here before it does in Redis.
void Heartbeat::note_beat(std::span<const Core::Renewal> renewals, SteadyTime sent) {
  if (parts_.core.lock()->renew(renewals, sent + parts_.options.heartbeat_timeout)) {
    parts_.monitor.logger.write(LogLevel::warn,
                                "the heartbeat had run out, so running jobs were told to stop and "
                                "fetched ones were handed back");
  }
}

void Heartbeat::beat() {
  const ServerOptions& options = parts_.options;
  if (auto queues = parts_.queues.current(); queues != described_queues_) {
    store::ProcessInfo info{parts_.identity,     host_name(), ::getpid(),
                            started_at_,         options.tag, options.labels,
                            options.concurrency, *queues,     INTERLOCK_VERSION};
    for (const auto& [name, worker] : registry_of(parts_.workers).definitions)
      info.workers.push_back(name);
    info.obeys_cancels = true;
    info_json_ = store::to_json(info);
    described_queues_ = std::move(queues);
  }
  store::Beat beat{.identity = parts_.identity,
                   .info_json = info_json_,
                   .concurrency = options.concurrency,
                   .status = {.beat = wall_now(),
                              .quiet = parts_.core.is_quiet(),
                              .rss_kilobytes = resident_kilobytes(),
                              .round_trip = round_trip_},
                   .running = {},
                   .timeout = options.heartbeat_timeout,
                   .total = parts_.classes.counts(),
                   .counted = counted_,
                   .handled_signals = handled_signals_};
  // In this order, so that a job which is listed as running is subject to the version beside it.
  parts_.policy.describe(beat.status);
  beat.running = describe_running_jobs();
  beat.status.busy = static_cast<int>(beat.running.size());
  beat.status.problems = parts_.monitor.health.problems();

  const SteadyTime sent = steady_now();
  store::BeatAnswer answer = store::beat(store_, beat);
  round_trip_ = steady_now() - sent;
  counted_ = beat.total;
  parts_.clock.set(answer.renewal.time, sent);
  note_beat(std::array{judge(home_, answer.renewal, sent)}, sent);
  handled_signals_ = std::move(answer.signals);
  for (const std::string& signal : handled_signals_) on_signal_(signal);
  if (!must_list_queues_) return;
  store::list_queues(store_, parts_.queues.all());
  must_list_queues_ = false;
}

// Reading a large job takes a while, and the others must be free to leave memory meanwhile.
std::vector<store::RunningJob> Heartbeat::describe_running_jobs() const {
  std::vector<RunningJob> running = parts_.core.lock()->slots.running();
  std::erase_if(running,
                [](const RunningJob& job) { return job.stage <= WorkerSlot::Stage::admitted; });
  std::vector<std::weak_ptr<const std::string>> bytes;
  bytes.reserve(running.size());
  for (RunningJob& job : running) bytes.emplace_back(std::exchange(job.bytes, nullptr));

  std::vector<store::RunningJob> jobs;
  for (std::size_t index = 0; const RunningJob& job : running) {
    if (const auto still_there = bytes[index++].lock()) {
      jobs.push_back({std::to_string(job.slot), job.queue(), abridged(job.payload),
                      parts_.clock.at(job.started)});
    }
  }
  return jobs;
}

}  // namespace interlock::server

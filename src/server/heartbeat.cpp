#include "server/heartbeat.hpp"

#include <array>

#include <fmt/format.h>
#include <unistd.h>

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
    if (name == "args" || size > most_bytes / 8 || kept.size() + size > most_bytes) continue;
    kept.append(",\"").append(name).append("\":").append(json);
  }
  return kept + '}';
}

}  // namespace

Heartbeat::Heartbeat(Services& services, Hooks hooks)
    : services_{services},
      hooks_{std::move(hooks)},
      store_{services.options.redis_url},
      home_{*services.floor.partitions().front()},
      interval_{Liveness::interval_for(services.options.heartbeat_timeout)},
      started_at_{wall_now()} {}

void Heartbeat::start() {
  beat();
  const std::lock_guard lock{chore_mutex_};
  chore_ =
      std::make_unique<PeriodicTask>("heartbeat", "send the heartbeat", services_.health, [this] {
        beat();
        return interval_;
      });
  if (home_.holds_jobs()) return;
  shard_beats_ = std::make_unique<PerPrimaryTask>(
      "heartbeat", "send the heartbeat to a primary", services_.health, store_,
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
  std::unique_ptr<PeriodicTask> chore = std::move(chore_);
  std::unique_ptr<PerPrimaryTask> shard_beats = std::move(shard_beats_);
  lock.unlock();
  if (!chore) return;
  store::Partitions shards;
  for (const PartitionState* source : services_.floor.partitions()) {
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
    // A watcher may have rung at the last moment, or Redis may be too full to store a failure.
    recover(partition, services_.identity);
  }
}

Duration Heartbeat::beat_in_shards(const store::Partitions& shards) {
  const SteadyTime sent = steady_now();
  const std::vector<store::Renewal> answers =
      store::renew(shards, services_.identity, services_.options.heartbeat_timeout);
  std::vector<LocalQueue::Renewal> renewals;
  renewals.reserve(shards.size());
  for (const store::Partition* shard : shards) {
    renewals.push_back(
        judge(services_.floor.partition(shard->keys), answers[renewals.size()], sent));
  }
  note_beat(renewals, sent);
  return interval_;
}

LocalQueue::Renewal Heartbeat::judge(PartitionState& source, const store::Renewal& renewal,
                                     SteadyTime sent) {
  const Liveness::Ownership ownership = source.contact.answered(sent, renewal);
  if (ownership == Liveness::Ownership::lost_by_redis) {
    services_.counters.add(data_losses, {});
    services_.logger.write(
        LogLevel::error,
        "Redis has lost data: it was flushed, restarted from older data, or failed over to a "
        "replica "
        "that was behind. The jobs that this server holds will finish or be put back; others may "
        "be gone");
  }
  // A Cluster lists its queues apart from their jobs, which commands would not find without that.
  if (ownership == Liveness::Ownership::lost_by_redis && !source.holds_jobs()) {
    must_list_queues_ = true;
  }
  return {&source, ownership == Liveness::Ownership::intact};
}

// The deadline runs from before the request, so it passes here before it does in Redis.
void Heartbeat::note_beat(std::span<const LocalQueue::Renewal> renewals, SteadyTime sent) {
  if (services_.floor.renew(renewals, sent + services_.options.heartbeat_timeout)) {
    services_.logger.write(LogLevel::warn,
                           "the heartbeat had run out, so running jobs were told to stop and "
                           "fetched ones were handed back");
  }
}

void Heartbeat::beat() {
  const ServerOptions& options = services_.options;
  if (auto queues = services_.queues.current(); queues != described_queues_) {
    store::ProcessInfo info{services_.identity,  host_name(), ::getpid(),
                            started_at_,         options.tag, options.labels,
                            options.concurrency, *queues,     INTERLOCK_VERSION};
    for (const auto& [name, worker] : registry_of(services_.workers).definitions)
      info.workers.push_back(name);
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
  beat.status.problems = services_.health.problems();
  services_.policy.describe(beat.status);

  const SteadyTime sent = steady_now();
  store::BeatAnswer answer = store::beat(store_, beat);
  round_trip_ = steady_now() - sent;
  counted_ = beat.total;
  services_.clock.set(answer.renewal.time, sent);
  note_beat(std::array{judge(home_, answer.renewal, sent)}, sent);
  handled_signals_ = std::move(answer.signals);
  for (const std::string& signal : handled_signals_) hooks_.on_signal(signal);
  if (!must_list_queues_) return;
  store::list_queues(store_, services_.queues.all());
  must_list_queues_ = false;
}

// Reading a large job takes a while, and the others must be free to leave memory meanwhile.
std::vector<store::RunningJob> Heartbeat::describe_running_jobs() const {
  std::vector<Running> running = services_.floor.running();
  std::vector<std::weak_ptr<const std::string>> bytes;
  bytes.reserve(running.size());
  for (Running& job : running) bytes.emplace_back(std::exchange(job.bytes, nullptr));

  std::vector<store::RunningJob> jobs;
  for (std::size_t index = 0; const Running& job : running) {
    if (const auto still_there = bytes[index++].lock()) {
      jobs.push_back({std::to_string(job.slot), job.queue(), abridged(job.payload),
                      services_.clock.at(job.started)});
    }
  }
  return jobs;
}

}  // namespace interlock::server

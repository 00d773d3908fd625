#include "server/patrols.hpp"

#include <ranges>

#include <fmt/format.h>

#include "server/job_metrics.hpp"
#include "server/recovery.hpp"
#include "store/parking.hpp"
#include "store/queues.hpp"
#include "store/shards.hpp"
#include "support/text.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;

/// Each queue of ours that a Ruby process serves too, with what to say about it.
std::map<std::string, std::string> ruby_conflicts(Services& services) {
  std::map<std::string, std::string> conflicts;
  if (!services.options.queues.empty()) return conflicts;
  const auto queues = services.queues();
  for (const store::Process& process : store::read_ruby_processes(services.store)) {
    for (const QueueOption& queue : *queues) {
      if (!process.info.serves(queue.name)) continue;
      conflicts[queue.name] = fmt::format(
          "the Ruby process {} serves the queue {} too, and its jobs would fail here; give the "
          "workers a queue of their own, or name the queue (-q {}) to share it",
          printable(process.info.identity), in_quotes(queue.name), queue.name);
    }
  }
  return conflicts;
}

void note_recovery(Services& services, std::string_view holder, std::int64_t count) {
  if (count == 0) return;
  services.counters.add(recovered_jobs, {}, static_cast<double>(count));
  services.logger.write(LogLevel::warn, "recovered the jobs of a dead server",
                        services.logger.fields().text("server", holder).integer("count", count));
}

}  // namespace

Duration recover_dead_servers(Services& services, const store::Partitions& partitions) {
  std::exception_ptr failure;
  for (std::size_t index = 0; const auto& holders : store::overdue_holders(partitions)) {
    const store::Partition& partition = *partitions[index++];
    for (const std::string& holder : holders) {
      // Asked after the listing, because that call may have sat out an outage.
      const Contact& contact = services.floor.source(partition.keys).contact;
      if (holder == services.identity || !contact.can_judge_others()) continue;
      try {
        note_recovery(services, holder, recover(partition, holder));
      } catch (const RedisError&) {
        // One whose keys are in trouble must not hold up the rest.
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
  return std::min<Duration>(500ms, services.options.heartbeat_timeout / 10);
}

Duration look_for_parked_jobs(Services& services, const store::Partitions& partitions) {
  constexpr std::size_t most_lots = 500;
  const auto policy = services.policy.current();
  const auto queues = services.queues();
  Duration rest = 200ms;
  if (!policy || services.floor.is_quiet()) return rest;
  for (const store::Partition* partition : store::with_parked_jobs(partitions)) {
    for (const store::ParkedClass& parked : store::parked_classes(*partition)) {
      if (!partition->keys.holds(parked.queue) ||
          std::ranges::find(*queues, parked.queue, &QueueOption::name) == queues->end() ||
          policy->rules_for(parked.queue, parked.class_name).paused_by) {
        continue;
      }
      const std::vector<store::Lot> lots = store::lots_to_try(*partition, parked, most_lots);
      if (!lots.empty()) services.floor.notice(lots);
      if (lots.size() == most_lots) rest = 20ms;
    }
  }
  return rest;
}

store::Partitions partitions_to_poll(Services& services) {
  store::Partitions partitions;
  for (const Source* source : services.floor.sources()) {
    const std::size_t queues = source->keys.is_whole() ? services.queues()->size() : 1;
    if (source->holds_jobs() && queues > source->doorbells()) {
      partitions.push_back(&services.store.partition(source->keys));
    }
  }
  return partitions;
}

Duration poll_queues(Services& services, const store::Partitions& partitions) {
  if (services.floor.is_quiet()) return 1s;
  const SteadyTime start = steady_now();
  std::vector<std::string> names;
  if (partitions.front()->keys.is_whole()) {
    const auto queues = services.queues();
    for (const QueueOption& queue : *queues | std::views::drop(Source::most_doorbells)) {
      names.push_back(queue.name);
    }
    if (names.empty()) return 1s;
  }
  for (const store::Partition* partition : store::with_waiting_jobs(partitions, names)) {
    Source& source = services.floor.source(partition->keys);
    if (!source.has_jobs.exchange(true)) services.floor.news().notify();
  }
  // The more a look costs, the rarer it is.
  return std::clamp<Duration>(50 * (steady_now() - start), 10ms, 50ms);
}

Duration look_for_shards(Services& services, const store::Partitions& partitions,
                         const std::function<void()>& on_new) {
  std::vector<std::string> queues;
  for (const store::Partition* partition : partitions) {
    if (partition->keys.shard() == 0) queues.push_back(partition->keys.only_queue());
  }
  const std::size_t before = services.floor.source_count();
  for (std::size_t index = 0; const auto& shards : store::read_shards(services.store, queues)) {
    for (int shard = 1; shard < shards.ever; ++shard) {
      services.floor.source(services.store.partition(queues[index], shard).keys);
    }
    ++index;
  }
  if (services.floor.source_count() > before) on_new();
  return 1s;
}

void refuse_ruby_queues(Services& services) {
  const auto conflicts = ruby_conflicts(services);
  if (!conflicts.empty()) throw ConfigError{"refusing to start: " + conflicts.begin()->second};
}

Duration give_up_ruby_queues(Services& services) {
  for (const auto& [queue, explanation] : ruby_conflicts(services)) {
    services.stop_serving(queue);
    services.logger.write(LogLevel::error, "giving up a queue: " + explanation);
  }
  return 2s;
}

}  // namespace interlock::server

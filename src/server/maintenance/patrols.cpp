#include "server/maintenance/patrols.hpp"

#include <algorithm>
#include <ranges>

#include "job/payload.hpp"
#include "server/maintenance/recovery.hpp"
#include "server/observe/job_metrics.hpp"
#include "store/inspect/queues.hpp"
#include "store/shards.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;

void note_recovery(Services& services, std::string_view owner, std::int64_t count) {
  if (count == 0) return;
  services.counters.add(recovered_jobs, {}, static_cast<double>(count));
  services.logger.write(LogLevel::warn, "recovered the jobs of a dead server",
                        services.logger.fields().text("server", owner).integer("count", count));
}

}  // namespace

Duration recover_dead_servers(Services& services, const store::Partitions& partitions) {
  std::exception_ptr failure;
  for (std::size_t index = 0; const auto& owners : store::overdue_owners(partitions)) {
    const store::Partition& partition = *partitions[index++];
    // If this server is overdue too, Redis was away or its clock has jumped.
    if (std::ranges::count(owners, services.identity) > 0) continue;
    for (const std::string& owner : owners) {
      // Asked after the listing, because that call may have sat out an outage.
      const Liveness& contact = services.floor.partition(partition.keys).contact;
      if (!contact.can_judge_others()) continue;
      try {
        note_recovery(services, owner, recover(partition, owner));
      } catch (const RedisError&) {
        // One whose keys are in trouble must not hold up the rest.
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
  return std::min<Duration>(500ms, services.options.heartbeat_timeout / 10);
}

void count_running_jobs(Services& services) {
  std::shared_ptr<const JobClass> route;
  for (const Running& job : services.floor.running()) {
    const std::optional<job::Payload> payload = job::Payload::try_parse(job.payload);
    if (!payload) continue;
    services.routes.find({job.queue(), payload->class_name(), job.list->partition->keys.shard()},
                         route);
    if (route->worker == nullptr || !route->rules || !route->rules->limit.concurrency) continue;
    services.floor.count_under(job, route->limited_parked_queue(*payload), route->rules->limit);
  }
}

store::Partitions partitions_to_poll(Services& services) {
  store::Partitions partitions;
  for (const PartitionState* source : services.floor.partitions()) {
    const std::size_t queues = source->keys.is_whole() ? services.queues.all().size() : 1;
    if (source->holds_jobs() && queues > source->watchers()) {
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
    const auto queues = services.queues.current();
    for (const QueueOption& queue : *queues | std::views::drop(PartitionState::most_watchers)) {
      names.push_back(queue.name);
    }
    if (names.empty()) return 1s;
  }
  for (const store::Partition* partition : store::with_waiting_jobs(partitions, names)) {
    PartitionState& source = services.floor.partition(partition->keys);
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
  const std::size_t before = services.floor.partition_count();
  for (std::size_t index = 0; const auto& shards : store::read_shards(services.store, queues)) {
    for (int shard = 1; shard < shards.ever; ++shard) {
      services.floor.partition(services.store.partition(queues[index], shard).keys);
    }
    ++index;
  }
  if (services.floor.partition_count() > before) on_new();
  return 1s;
}

}  // namespace interlock::server

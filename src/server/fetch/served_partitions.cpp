#include "server/fetch/served_partitions.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "server/worker_registry.hpp"
#include "store/inspect/queues.hpp"
#include "store/shards.hpp"
#include "support/text.hpp"

namespace interlock::server {

using namespace std::chrono_literals;

ServedPartitions::ServedPartitions(SharedCore& core, const ServedQueues& queues,
                                   const Workers& workers, store::Store& store)
    : core_{core}, queues_{queues} {
  state_of(store.home());
  if (!store.database.is_cluster()) return;
  for (const auto& [name, worker] : registry_of(workers).definitions) {
    if (worker.options.retry_queue.value_or(worker.options.queue) == worker.options.queue) continue;
    throw ConfigError{
        fmt::format("cannot run the worker {}: {}", in_quotes(name), store::why_no_retry_queue)};
  }
  for (const QueueOption& queue : queues.all()) state_of(store.partition(queue.name));
}

store::Partitions ServedPartitions::those(
    store::Store& store, const std::function<bool(const PartitionState&)>& wanted) const {
  const std::vector<PartitionState*> states = core_.lock()->partitions.list();
  store::Partitions found;
  for (const PartitionState* state : states) {
    if (wanted(*state)) found.push_back(&store.partition(state->keys));
  }
  return found;
}

store::Partitions ServedPartitions::all(store::Store& store) const {
  return those(store, [](const PartitionState&) { return true; });
}

store::Partitions ServedPartitions::with_queues(store::Store& store) const {
  return those(store, &PartitionState::has_queues);
}

store::Partitions ServedPartitions::reachable(store::Store& store) const {
  return those(store, [](const PartitionState& state) { return state.liveness.is_in_touch(); });
}

std::vector<std::string> ServedPartitions::reachable_queues() const {
  std::vector<std::string> names = queues_.names();
  for (const SharedCore::Lock core = core_.lock(); const PartitionState& state : core->partitions) {
    if (!state.liveness.is_in_touch()) std::erase(names, state.keys.only_queue());
  }
  return names;
}

store::Partitions ServedPartitions::polled(store::Store& store) const {
  return those(store, [this](const PartitionState& state) {
    const auto [here, watched] = state.queues_among(queues_.all());
    return here.size() > watched;
  });
}

bool ServedPartitions::add_new_shards(store::Store& store, const store::Partitions& known) const {
  std::vector<std::string> queues;
  for (const store::Partition* partition : known) {
    if (partition->keys.shard() == 0) queues.push_back(partition->keys.only_queue());
  }
  const std::size_t before = core_.partition_count();
  for (std::size_t index = 0; const auto& shards : store::read_shards(store, queues)) {
    for (int shard = 1; shard < shards.ever; ++shard)
      state_of(store.partition(queues[index], shard));
    ++index;
  }
  if (core_.partition_count() == before) return false;
  core_.fetcher_wakeup.notify();
  return true;
}

Duration ServedPartitions::poll(const store::Partitions& polled) const {
  if (core_.is_quiet()) return 1s;
  const SteadyTime start = steady_now();
  std::vector<std::string> names;
  if (polled.front()->keys.is_whole()) {
    const auto [here, watched] = home().queues_among(*queues_.current());
    for (const QueueOption& queue : here | std::views::drop(watched)) names.push_back(queue.name);
    if (names.empty()) return 1s;
  }
  for (const store::Partition* partition : store::with_waiting_jobs(polled, names)) {
    if (!state_of(*partition).has_jobs.exchange(true)) core_.fetcher_wakeup.notify();
  }
  // The more a look costs, the rarer it is.
  return std::clamp<Duration>(50 * (steady_now() - start), 10ms, 50ms);
}

}  // namespace interlock::server

#include "store/store.hpp"

namespace interlock::store {

const Partition& Store::partition(std::string_view queue, int shard) {
  if (!database.is_cluster()) return single_;
  const std::lock_guard lock{mutex_};
  auto shards = shards_.find(queue);
  if (shards == shards_.end()) shards = shards_.try_emplace(std::string{queue}).first;
  const auto found = shards->second.find(shard);
  if (found != shards->second.end()) return found->second;
  return shards->second.emplace(shard, Partition{database, Keyspace::of_shard(queue, shard)})
      .first->second;
}

std::vector<Partitions> Store::by_primary(std::span<const Partition* const> partitions) {
  std::vector<std::uint16_t> slots;
  slots.reserve(partitions.size());
  for (const Partition* partition : partitions) slots.push_back(partition->keys.hash_slot());
  std::vector<Partitions> groups;
  for (const std::vector<std::size_t>& positions : database.group_by_primary(slots)) {
    Partitions& group = groups.emplace_back();
    for (const std::size_t position : positions) group.push_back(partitions[position]);
  }
  return groups;
}

}  // namespace interlock::store

#include "store/parking.hpp"

#include <algorithm>

#include "store/scripts.hpp"

namespace interlock::store {
namespace {

using redis::Command;

std::vector<Lot> to_lots(const ParkedClass& owner, const redis::Reply& names) {
  std::vector<Lot> lots;
  lots.reserve(names.elements.size());
  for (const redis::Reply& name : names.elements) lots.push_back({owner, name.text});
  return lots;
}

}  // namespace

Partitions with_parked_jobs(std::span<const Partition* const> partitions) {
  return where_any(partitions,
                   [](const Keyspace& keys) { return Command{"EXISTS", keys.parked_classes()}; });
}

std::vector<ParkedClass> parked_classes(const Partition& partition) {
  const redis::Reply ids =
      partition.database.call(Command{"SMEMBERS", partition.keys.parked_classes()});
  std::vector<ParkedClass> classes;
  for (const redis::Reply& id : ids.elements) {
    if (auto parked = ParkedClass::from_id(id.text)) {
      classes.emplace_back(std::move(*parked)).shard = partition.keys.shard();
    }
  }
  std::ranges::sort(classes);
  return classes;
}

std::vector<Lot> lots_of(const Partition& partition, const ParkedClass& owner) {
  return to_lots(owner,
                 partition.database.call(Command{"ZRANGE", partition.keys.lots(owner), 0, -1}));
}

std::vector<Lot> lots_to_try(const Partition& partition, const ParkedClass& owner,
                             std::size_t most) {
  return to_lots(owner, partition.database.call(
                            Command{scripts::overdue}.keys(partition.keys.lots(owner)).add(most)));
}

std::int64_t unpark(const Partition& partition, const Lot& lot, std::int64_t most) {
  const Keyspace& keys = partition.keys;
  Command call{scripts::unpark};
  call.keys(keys.lot(lot), keys.queue(lot.owner.queue), keys.queues(), keys.lots(lot.owner),
            keys.parked_classes());
  return partition.database.call(call.add(most, lot.owner.queue, lot.name, lot.owner.id())).integer;
}

}  // namespace interlock::store

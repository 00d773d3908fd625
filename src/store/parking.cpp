#include "store/parking.hpp"

#include <algorithm>

#include "store/page_size.hpp"
#include "store/scripts.hpp"

namespace interlock::store {

using redis::Command;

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

bool for_each_lot(const Partition& partition, const ParkedClass& owner,
                  const std::function<bool(const Lot&, std::int64_t)>& visit) {
  std::string cursor = "0";
  do {
    const redis::Reply page = partition.database.call(
        Command{"ZSCAN", partition.keys.lots(owner), cursor, "COUNT", PageSize::most_jobs});
    cursor = page[0].text;
    std::vector<Lot> lots;
    std::vector<Command> reads;
    for (std::size_t word = 0; word < page[1].elements.size(); word += 2) {
      reads.emplace_back("LLEN",
                         partition.keys.lot(lots.emplace_back(Lot{owner, page[1][word].text})));
    }
    const std::vector<redis::Reply> lengths = partition.database.call(reads);
    for (std::size_t index = 0; index < lots.size(); ++index) {
      if (lengths[index].integer > 0 && !visit(lots[index], lengths[index].integer)) return false;
    }
  } while (cursor != "0");
  return true;
}

std::vector<Lot> lots_to_try(const Partition& partition, const ParkedClass& owner,
                             std::size_t most) {
  const redis::Reply names = partition.database.call(
      Command{scripts::due_lots}.keys(partition.keys.lots(owner)).add(most));
  std::vector<Lot> lots;
  lots.reserve(names.elements.size());
  for (const redis::Reply& name : names.elements) lots.push_back({owner, name.text});
  return lots;
}

void wake_lots(const Partition& partition, const ParkedClass& owner) {
  std::string cursor = "0";
  do {
    const Command call = Command{scripts::wake_lots}.keys(partition.keys.lots(owner)).add(cursor);
    cursor = partition.database.call(call).text;
  } while (cursor != "0");
}

std::int64_t unpark(const Partition& partition, const Lot& lot, std::int64_t most) {
  const Keyspace& keys = partition.keys;
  Command call{scripts::unpark};
  call.keys(keys.lot(lot), keys.queue(lot.owner.queue), keys.queues(), keys.lots(lot.owner),
            keys.parked_classes(), keys.returned_jobs(keys.queue(lot.owner.queue)));
  return partition.database.call(call.add(most, lot.owner.queue, lot.name, lot.owner.id())).integer;
}

}  // namespace interlock::store

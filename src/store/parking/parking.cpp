#include "store/parking/parking.hpp"

#include <algorithm>

#include "store/inspect/page_size.hpp"
#include "store/inspect/queues.hpp"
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

bool for_each_parked_queue(const Partition& partition, const ParkedClass& parked_class,
                           const std::function<bool(const ParkedQueue&, std::int64_t)>& visit) {
  std::string cursor = "0";
  do {
    const Command scan{"ZSCAN", partition.keys.parked_queues(parked_class), cursor, "COUNT",
                       PageSize::most_jobs};
    const redis::Reply page = std::move(partition.database.attempt({&scan, 1}).front());
    if (page.is_error("WRONGTYPE")) return true;
    redis::throw_if_refused(scan, page);
    cursor = page[0].text;
    std::vector<std::string> keys;
    for (std::size_t word = 0; word < page[1].elements.size(); word += 2) {
      keys.push_back(partition.keys.parked_queue({parked_class, page[1][word].text}));
    }
    for (std::size_t word = 0;
         const std::int64_t length : queue_lengths(partition.database, keys)) {
      if (length > 0 && !visit({parked_class, page[1][word].text}, length)) return false;
      word += 2;
    }
  } while (cursor != "0");
  return true;
}

std::vector<ParkedQueue> parked_queues_to_try(const Partition& partition,
                                              const ParkedClass& parked_class, std::size_t most) {
  Command call{scripts::due_parked_queues};
  call.keys(partition.keys.parked_queues(parked_class)).add(most);
  for (const ParkedQueue& known :
       {ParkedQueue::paused(parked_class), ParkedQueue::forwarded(parked_class),
        ParkedQueue::limited(parked_class, "")}) {
    call.keys(partition.keys.parked_queue(known)).add(known.name);
  }
  const redis::Reply names = partition.database.call(call);
  std::vector<ParkedQueue> parked_queues;
  parked_queues.reserve(names.elements.size());
  for (const redis::Reply& name : names.elements)
    parked_queues.push_back({parked_class, name.text});
  return parked_queues;
}

void wake_parked_queues(const Partition& partition, const ParkedClass& parked_class) {
  std::string cursor = "0";
  do {
    const Command call = Command{scripts::wake_parked_queues}
                             .keys(partition.keys.parked_queues(parked_class))
                             .add(cursor);
    cursor = partition.database.call(call).text;
  } while (cursor != "0");
}

std::int64_t unpark(const Partition& partition, const ParkedQueue& parked_queue,
                    std::int64_t most) {
  const Keyspace& keys = partition.keys;
  Command call{scripts::unpark};
  call.keys(keys.parked_queue(parked_queue), keys.queue(parked_queue.parked_class.queue),
            keys.queues(), keys.parked_queues(parked_queue.parked_class), keys.parked_classes(),
            keys.returned_jobs(keys.queue(parked_queue.parked_class.queue)));
  return partition.database
      .call(call.add(most, parked_queue.parked_class.queue, parked_queue.name,
                     parked_queue.parked_class.id()))
      .integer;
}

}  // namespace interlock::store

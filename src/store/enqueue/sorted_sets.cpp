#include "store/enqueue/sorted_sets.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "store/effects.hpp"
#include "store/script_call.hpp"
#include "store/scripts.hpp"
#include "support/time.hpp"

namespace interlock::store {

using redis::Command;

std::string key_of(const Keyspace& keys, SortedSet set) {
  if (set == SortedSet::schedule) return keys.schedule();
  return set == SortedSet::retry ? keys.retry() : keys.dead();
}

Partitions with_due_jobs(std::span<const Partition* const> partitions, Time time) {
  const std::string score = epoch_seconds(time);
  Partitions due;
  for (const SortedSet set : {SortedSet::retry, SortedSet::schedule}) {
    const auto count = [&](const Keyspace& keys) {
      return Command{"ZCOUNT", key_of(keys, set), "-inf", score};
    };
    for (const Partition* partition : where_any(partitions, count)) {
      if (std::ranges::find(due, partition) == due.end()) due.push_back(partition);
    }
  }
  return due;
}

DueJobs read_due(const Partition& partition, SortedSet set, std::size_t most) {
  constexpr std::size_t byte_budget = std::size_t{512} * 1024;
  Command read{scripts::read_due};
  read.keys(key_of(partition.keys, set), partition.keys.dead());
  redis::Reply reply = partition.database.call(read.add(most, byte_budget));
  DueJobs due{.oversized = reply[1].integer,
              .has_more = reply[2].integer == 1,
              .now = from_epoch_seconds(reply[3].number())};
  for (redis::Reply& member : reply[0].elements) due.payloads.push_back(std::move(member.text));
  if (!reply[4].is_nil()) due.next = from_epoch_seconds(reply[4].number());
  return due;
}

void promote(const Partition& partition, SortedSet from, std::span<Promotion> promotions) {
  if (promotions.empty()) return;
  std::map<std::optional<std::string>, std::vector<Promotion*>> by_queue;
  for (Promotion& promotion : promotions) by_queue[promotion.queue].push_back(&promotion);

  const Keyspace& keys = partition.keys;
  ScriptCall call{scripts::promote};
  call.keys(key_of(keys, from), keys.queues(), keys.duplicate_count(), keys.dead());
  for (const auto& [queue, group] : by_queue) {
    call.add(queue ? call.position_of_new(keys.queue(*queue)) : 0, queue.value_or(""),
             group.size());
    for (const Promotion* promotion : group) {
      call.add(promotion->member, promotion->payload);
      call.add_claim(keys, promotion->key);
      if (promotion->key) add_effects(call, keys, effects_when_gone(promotion->member));
    }
  }

  const std::string results = partition.database.call(call).text;
  for (std::size_t index = 0; const auto& [queue, group] : by_queue) {
    for (Promotion* promotion : group) promotion->result = Promotion::Result{results.at(index++)};
  }
}

std::int64_t trim_dead(const Partition& partition, const DeadLimits& limits) {
  constexpr std::int64_t most_at_once = 2000;
  Command trim{scripts::trim_dead};
  trim.keys(partition.keys.dead())
      .add(fmt::to_string(to_seconds(limits.max_age)), limits.max_jobs, most_at_once);
  std::int64_t total = 0;
  for (std::int64_t removed = most_at_once; removed == most_at_once; total += removed) {
    removed = partition.database.call(trim).integer;
  }
  return total;
}

}  // namespace interlock::store

#include "store/inspect/editing.hpp"

#include <algorithm>

#include "store/effects.hpp"
#include "store/inspect/stand_in.hpp"
#include "store/script_call.hpp"
#include "store/scripts.hpp"
#include "support/time.hpp"

namespace interlock::store {

using redis::Command;

std::int64_t delete_from_set(const Partition& partition, SortedSet set,
                             std::span<const Member> jobs) {
  ScriptCall call{scripts::delete_members};
  call.keys(key_of(partition.keys, set));
  for (const auto& [payload, score] : jobs) {
    call.add(payload);
    add_effects(call, partition.keys, effects_when_gone(payload));
    call.add(is_stand_in(payload) ? score : "");
  }
  return partition.database.call(call).integer;
}

std::optional<Time> last_time_in(const Partitions& partitions, SortedSet set) {
  const auto read_last = [&](const Keyspace& keys) {
    return Command{"ZRANGE", key_of(keys, set), -1, -1, "WITHSCORES"};
  };
  std::optional<Time> last;
  for (const redis::Reply& job : ask_each(partitions, read_last)) {
    if (job.elements.empty()) continue;
    const Time time = from_epoch_seconds(job[1].number());
    last = std::max(last.value_or(time), time);
  }
  return last;
}

std::int64_t reschedule(const Partition& partition, std::span<const Rescheduling> jobs) {
  Command call{scripts::reschedule};
  call.keys(partition.keys.schedule());
  for (const Rescheduling& job : jobs) call.add(job.member, epoch_seconds(job.due), job.payload);
  return partition.database.call(call).integer;
}

}  // namespace interlock::store

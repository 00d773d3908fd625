#include "store/inflight/cursors.hpp"

#include <chrono>

#include "store/scripts.hpp"

namespace interlock::store {

using redis::Command;

std::optional<std::string> load_cursor(const Partition& partition, std::string_view jid) {
  redis::Reply cursor = partition.database.call(Command{"HGET", partition.keys.cursor(jid), "c"});
  if (cursor.text.empty()) return std::nullopt;
  return std::move(cursor.text);
}

bool save_cursor(const Partition& partition, std::string_view owner, std::int64_t list,
                 std::string_view jid, std::string_view json) {
  constexpr std::chrono::seconds lifetime = std::chrono::days{30};
  Command save{scripts::save_cursor};
  save.keys(partition.keys.cursor(jid), partition.keys.in_flight(owner, list));
  return partition.database.call(save.add(json, lifetime.count())).integer == 1;
}

}  // namespace interlock::store

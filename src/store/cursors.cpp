#include "store/cursors.hpp"

#include <chrono>

#include "store/scripts.hpp"

namespace interlock::store {

using redis::Command;

std::optional<std::string> load_cursor(const Partition& partition, std::string_view jid) {
  redis::Reply cursor = partition.database.call(Command{"HGET", partition.keys.cursor(jid), "c"});
  if (cursor.text.empty()) return std::nullopt;
  return std::move(cursor.text);
}

void save_cursor(const Partition& partition, std::string_view jid, std::string_view json) {
  constexpr std::chrono::seconds lifetime = std::chrono::days{30};
  partition.database.call(
      Command{scripts::save_cursor}.keys(partition.keys.cursor(jid)).add(json, lifetime.count()));
}

}  // namespace interlock::store

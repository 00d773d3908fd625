#include "store/inflight/cursors.hpp"

#include "store/scripts.hpp"

namespace interlock::store {

using redis::Command;

StoredCursor load_cursor(const Partition& partition, std::string_view jid) {
  redis::Reply fields =
      partition.database.call(Command{"HMGET", partition.keys.cursor(jid), "c", "cancelled"});
  std::string& json = fields[0].text;
  return {json.empty() ? std::nullopt : std::optional{std::move(json)}, !fields[1].is_nil()};
}

CursorSave save_cursor(const Partition& partition, std::string_view owner, std::int64_t list,
                       std::string_view jid, std::string_view json) {
  Command save{scripts::save_cursor};
  save.keys(partition.keys.cursor(jid), partition.keys.in_flight(owner, list));
  save.add(json, cursor_lifetime.count());
  return static_cast<CursorSave>(partition.database.call(save).integer);
}

}  // namespace interlock::store

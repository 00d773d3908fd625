#include "store/cursors.hpp"

#include <chrono>

#include "store/scripts.hpp"

namespace interlock::store {

using redis::Command;

std::optional<std::string> load_cursor(Store& store, std::string_view jid) {
  redis::Reply cursor = store.database.call(Command{"HGET", store.keys.cursor(jid), "c"});
  if (cursor.text.empty()) return std::nullopt;
  return std::move(cursor.text);
}

void save_cursor(Store& store, std::string_view jid, std::string_view json) {
  constexpr std::chrono::seconds lifetime = std::chrono::days{30};
  store.database.call(
      Command{scripts::save_cursor}.keys(store.keys.cursor(jid)).add(json, lifetime.count()));
}

}  // namespace interlock::store

#include "store/inspect/traces.hpp"

#include "store/effects.hpp"
#include "store/script_call.hpp"
#include "store/scripts.hpp"

namespace interlock::store {

std::map<std::size_t, Traces> read_traces(const Partition& partition,
                                          std::span<const std::string_view> payloads) {
  ScriptCall find{scripts::find_traces};
  for (const std::string_view payload : payloads) {
    add_effects(find, partition.keys, effects_when_gone(payload));
  }
  std::map<std::size_t, Traces> traces;
  if (find.key_count() == 0) return traces;
  for (redis::Reply& found : partition.database.call(find).elements) {
    Traces& own = traces[static_cast<std::size_t>(found[0].integer)];
    if (found.elements.size() > 2) {
      own = {std::move(found[2].text), found[3].integer};
      continue;
    }
    redis::Reply hash = partition.database.call(redis::Command{"HGETALL", found[1].text});
    for (std::size_t word = 0; word + 1 < hash.elements.size(); word += 2) {
      own.cursor[hash[word].text] = std::move(hash[word + 1].text);
    }
  }
  return traces;
}

}  // namespace interlock::store

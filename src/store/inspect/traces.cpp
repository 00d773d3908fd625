#include "store/inspect/traces.hpp"

#include "store/scripts.hpp"

namespace interlock::store {

void add_traces(ScriptCall& call, const Keyspace& keys, std::string_view payload) {
  const auto job = job::Payload::try_parse(payload);
  call.add_claim(keys, job ? job::DeduplicationKey::of(*job) : std::nullopt);
  const bool has_jid = job && !job->jid().empty();
  call.add(has_jid ? call.position_of_new(keys.cursor(job->jid())) : 0);
}

std::map<std::size_t, Traces> read_traces(const Partition& partition,
                                          std::span<const std::string_view> payloads) {
  ScriptCall find{scripts::find_traces};
  for (const std::string_view payload : payloads) add_traces(find, partition.keys, payload);
  std::map<std::size_t, Traces> traces;
  if (find.key_count() == 0) return traces;
  for (redis::Reply& found : partition.database.call(find).elements) {
    const auto position = static_cast<std::size_t>(found[0].integer);
    Traces& own = traces[position] = {std::move(found[1].text), found[2].integer};
    if (found[3].integer == 0) continue;
    const std::string key = partition.keys.cursor(job::Payload{payloads[position]}.jid());
    redis::Reply hash = partition.database.call(redis::Command{"HGETALL", key});
    for (std::size_t word = 0; word + 1 < hash.elements.size(); word += 2) {
      own.cursor[hash[word].text] = std::move(hash[word + 1].text);
    }
  }
  return traces;
}

}  // namespace interlock::store

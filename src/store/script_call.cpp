#include "store/script_call.hpp"

namespace interlock::store {

std::size_t ScriptCall::position_of(const std::string& key) {
  const auto [entry, is_new] = positions_.try_emplace(key, 0);
  if (is_new) entry->second = position_of_new(key);
  return entry->second;
}

void ScriptCall::add_claim(const Keyspace& keyspace,
                           const std::optional<job::DeduplicationKey>& key) {
  if (!key) {
    add(0);
    return;
  }
  add(position_of_new(keyspace.deduplication(key->name)), key->jid, ttl_ms(*key),
      key->strategy == Deduplication::Strategy::reschedule_once);
}

}  // namespace interlock::store

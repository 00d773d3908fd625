#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "job/deduplication.hpp"
#include "redis/command.hpp"
#include "store/keyspace.hpp"
#include "support/time.hpp"

namespace interlock::store {

/// As SET's PX takes it.
inline std::int64_t ttl_ms(const job::DeduplicationKey& key) {
  return std::max<std::int64_t>(to_milliseconds(key.ttl), 1);
}

/// A script call whose arguments refer to keys by their position in `KEYS`.
class ScriptCall : public redis::Command {
 public:
  using Command::Command;

  /// Adds the key to `KEYS`, unless this function has done so before.
  std::size_t position_of(const std::string& key);
  /// For a key that will not come again.
  std::size_t position_of_new(const std::string& key) { return keys(key).key_count(); }

  /// The arguments that `read_claim` in shared/deduplication.lua reads.
  void add_claim(const Keyspace& keyspace, const std::optional<job::DeduplicationKey>& key);

 private:
  std::unordered_map<std::string, std::size_t> positions_;
};

}  // namespace interlock::store

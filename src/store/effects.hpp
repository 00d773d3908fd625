#pragma once

// What changes in Redis together with a job's move, whoever moves it. A new kind is added here, in
// effects.cpp and in lua/shared/effects.lua.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "job/deduplication.hpp"
#include "redis/command.hpp"

namespace interlock::store {

class Keyspace;
class ScriptCall;

struct FreeKey {
  /// One more run, if a duplicate was turned away while the job had the key.
  struct Rerun {
    std::string jid;
    std::string payload;
  };

  job::DeduplicationKey key;
  std::optional<Rerun> rerun{};
};

struct DeleteCursor {
  std::string jid;
};

using Effect = std::variant<FreeKey, DeleteCursor>;

/// For a job that will not come back. A FreeKey comes first. An unreadable job has none.
std::vector<Effect> effects_when_gone(const job::Payload& payload, bool may_have_cursor);
std::vector<Effect> effects_when_gone(std::string_view payload);

/// Adds the arguments that `read_effects` reads. A rerun goes to `queue`.
void add_effects(ScriptCall& call, const Keyspace& keys, std::span<const Effect> effects,
                 std::string_view queue = {});
/// For effects that go with no move.
redis::Command effects_command(const Keyspace& keys, std::span<const Effect> effects);

}  // namespace interlock::store

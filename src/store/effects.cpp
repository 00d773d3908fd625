#include "store/effects.hpp"

#include "store/script_call.hpp"
#include "store/scripts.hpp"

namespace interlock::store {
namespace {

struct Encoder {
  void operator()(const FreeKey& effect) const {
    const auto& [key, rerun] = effect;
    call.add("free", call.position_of_new(keys.deduplication(key.name)), rerun ? 6 : 1, key.jid);
    if (!rerun) return;
    call.add(rerun->payload, rerun->jid, ttl_ms(key), call.position_of(keys.queue(queue)),
             call.position_of(keys.schedule()));
  }
  void operator()(const DeleteCursor& effect) const {
    call.add("delete", call.position_of_new(keys.cursor(effect.jid)), 0);
  }

  ScriptCall& call;
  const Keyspace& keys;
  std::string_view queue;
};

}  // namespace

std::vector<Effect> effects_when_gone(const job::Payload& payload, bool may_have_cursor) {
  std::vector<Effect> effects;
  if (auto key = job::DeduplicationKey::of(payload)) effects.emplace_back(FreeKey{std::move(*key)});
  if (may_have_cursor) effects.emplace_back(DeleteCursor{std::string{payload.jid()}});
  return effects;
}

std::vector<Effect> effects_when_gone(std::string_view payload) {
  const auto job = job::Payload::try_parse(payload);
  return job ? effects_when_gone(*job, !job->jid().empty()) : std::vector<Effect>{};
}

void add_effects(ScriptCall& call, const Keyspace& keys, std::span<const Effect> effects,
                 std::string_view queue) {
  call.add(effects.size());
  for (const Effect& effect : effects) std::visit(Encoder{call, keys, queue}, effect);
}

redis::Command effects_command(const Keyspace& keys, std::span<const Effect> effects) {
  ScriptCall call{scripts::apply_effects};
  add_effects(call, keys, effects);
  return call;
}

}  // namespace interlock::store

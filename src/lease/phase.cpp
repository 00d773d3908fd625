#include "lease/phase.hpp"

#include "flags/cache.hpp"

namespace interlock::lease {

Phase phase_in(const Flags& flags) {
  if (flags.enabled(new_store_flag)) return Phase::new_store;
  return flags.enabled(both_stores_flag) ? Phase::both_stores : Phase::old_store;
}

Phase read_phase(flags::FlagStore& store) {
  const auto cache = std::make_shared<flags::Cache>();
  cache->replace(store.read());
  return phase_in(flags::flags_of(cache));
}

// Whatever a process reads between the two writes is a safe phase.
void set_phase(flags::FlagStore& store, Phase phase) {
  const auto set = [&](std::string_view flag, bool on) {
    on ? store.enable(flag) : store.disable(flag);
  };
  set(both_stores_flag, phase >= Phase::both_stores);
  set(new_store_flag, phase == Phase::new_store);
}

}  // namespace interlock::lease

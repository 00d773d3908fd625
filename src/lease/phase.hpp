#pragma once

#include <string_view>

#include <interlock/flags.hpp>

#include "flags/flag_store.hpp"

namespace interlock::lease {

/// Where new leases are written.
enum class Phase { old_store = 1, both_stores = 2, new_store = 3 };

inline constexpr std::string_view both_stores_flag = "enable_exclusive_lease_double_lock_rw";
/// It wins if both are on.
inline constexpr std::string_view new_store_flag = "use_cluster_shared_state_for_exclusive_lease";

Phase phase_in(const Flags& flags);
Phase read_phase(flags::FlagStore& store);
void set_phase(flags::FlagStore& store, Phase phase);

}  // namespace interlock::lease

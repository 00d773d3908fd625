#pragma once

#include <cstdint>
#include <string_view>

namespace interlock::redis {

inline constexpr int slot_count = 16384;

/// The slot that a Cluster keeps `key` in. Only a `{tag}` counts, if the key has one.
std::uint16_t hash_slot(std::string_view key);

}  // namespace interlock::redis

#pragma once

#include <span>
#include <string_view>

#include "redis/command.hpp"
#include "store/fate.hpp"
#include "store/keyspace.hpp"

namespace interlock::store {

enum class Settler {
  holder,
  /// Another server. Redis answers it nil, and changes nothing, if the holder has come back.
  recovery,
};

/// The command that takes jobs out of flight. Sending it twice does no harm. A full Redis refuses
/// it, with OOM, only if a fate `grows`. Give the settlements by rising batch number.
redis::Command settle_command(const Keyspace& keys, std::string_view holder, Settler settler,
                              std::span<const Settlement> settlements);

}  // namespace interlock::store

#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "redis/command.hpp"
#include "redis/reply.hpp"
#include "store/fate.hpp"
#include "store/keyspace.hpp"

namespace interlock::store {

/// The command with which a holder takes jobs out of flight. `request` is the next of the numbers
/// that it gives its batches. Sending it twice does no harm. A full Redis refuses it, with OOM,
/// only if a fate `grows`. Give the settlements by rising batch number.
redis::Command settle_command(const Keyspace& keys, std::string_view holder, std::int64_t request,
                              std::span<const Settlement> settlements);

/// As the `request` of another server, which recovers the holder's jobs. Redis answers it nil, and
/// changes nothing, if the holder has come back.
inline constexpr std::int64_t recovery_request = 0;

/// What Redis answers otherwise.
struct Settled {
  static Settled from(const redis::Reply& reply) { return {reply[0].integer, reply[1].integer}; }

  std::int64_t moved;
  /// Of those, the ones whose batch Redis had lost.
  std::int64_t restored;
};

}  // namespace interlock::store

#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "redis/command.hpp"
#include "redis/reply.hpp"
#include "store/inflight/transition.hpp"
#include "store/keyspace.hpp"

namespace interlock::store {

/// The command with which an owner takes jobs out of flight. `request` is the next of the numbers
/// that it gives its in-flight lists. Sending it twice does no harm. A full Redis refuses it, with
/// OOM, only if a transition `grows`. Give the acknowledgements by rising in-flight list number.
redis::Command ack_command(const Keyspace& keys, std::string_view owner, std::int64_t request,
                           std::span<const Ack> acks);

/// As the `request` of another server, which recovers the owner's jobs. Redis answers it nil, and
/// changes nothing, if the owner has come back.
inline constexpr std::int64_t recovery_request = 0;

/// What Redis answers otherwise.
struct Acked {
  static Acked from(const redis::Reply& reply) { return {reply[0].integer, reply[1].integer}; }

  std::int64_t moved;
  /// Of those, the ones whose in-flight list Redis had lost.
  std::int64_t restored;
};

}  // namespace interlock::store

#pragma once

#include <span>
#include <vector>

#include "redis/command.hpp"
#include "redis/reply.hpp"

namespace interlock::redis {

/// What one caller asks of Redis.
struct Request {
  std::span<const Command> commands;
  /// Whether to wait until the primary's replicas have the writes.
  bool confirm = false;
  /// If the reply does not come, this follows on the same connection before it is closed. A server
  /// that was only stalled then runs it right after the commands.
  const Command* undo = nullptr;
};

struct Answer {
  /// One for each command.
  std::vector<Reply> replies;
  /// False if the request asked for confirmation and some replica did not give it in time. The
  /// writes did run, but a failover may lose them.
  bool confirmed = true;
};

}  // namespace interlock::redis

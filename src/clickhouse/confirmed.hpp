#pragma once

#include <span>
#include <vector>

#include <interlock/errors.hpp>

#include "redis/database.hpp"

namespace interlock::clickhouse {

/// For writes that a failover must not undo. Throws RedisError unless the replicas have them.
inline std::vector<redis::Reply> write_confirmed(redis::Database& redis,
                                                 std::span<const redis::Command> commands) {
  redis::Answer answer = redis.send({.commands = commands, .confirm = true});
  for (std::size_t index = 0; index < commands.size(); ++index) {
    redis::throw_if_refused(commands[index], answer.replies[index]);
  }
  if (answer.confirmed) return std::move(answer.replies);
  throw RedisError{"the replicas of Redis at " + redis.describe() + " did not confirm a write"};
}

}  // namespace interlock::clickhouse

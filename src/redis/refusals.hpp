#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "redis/command.hpp"
#include "redis/reply.hpp"

namespace interlock::redis {

/// Whether the server says that it is not the primary, or not any more.
bool was_demoted(const Reply& reply);

/// Whether the command did not run, for a reason that a failover or a resharding soon ends.
bool is_passing_refusal(const Reply& reply);

/// The positions of the commands that met a passing refusal. A transaction counts as a whole.
std::vector<std::size_t> worth_resending(std::span<const Command> commands,
                                         std::span<const Reply> replies);

/// Throws RedisError if the reply is a refusal.
void throw_if_refused(const Command& command, const Reply& reply);

}  // namespace interlock::redis

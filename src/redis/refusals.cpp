#include "redis/refusals.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"

namespace interlock::redis {

// EXEC and older scripts wrap READONLY in an error of their own. A script meets it at its first
// write, so it has changed nothing either.
bool was_demoted(const Reply& reply) {
  return reply.is_error() && (reply.text.find("READONLY You can't write") != std::string::npos ||
                              reply.is_error("READONLY") || reply.is_error("MASTERDOWN") ||
                              reply.is_error("UNBLOCKED force"));
}

bool is_passing_refusal(const Reply& reply) {
  return reply.is_error() &&
         (was_demoted(reply) || reply.is_error("LOADING") || reply.is_error("TRYAGAIN") ||
          reply.is_error("CLUSTERDOWN") || reply.is_error("MOVED ") || reply.is_error("ASK "));
}

std::vector<std::size_t> worth_resending(std::span<const Command> commands,
                                         std::span<const Reply> replies) {
  std::vector<std::size_t> positions;
  if (std::ranges::none_of(replies, is_passing_refusal)) return positions;
  for (std::size_t first = 0, last = 0; first < commands.size(); first = ++last) {
    if (commands[first].name() == "MULTI") {
      while (last + 1 < commands.size() && commands[last].name() != "EXEC") ++last;
    }
    const auto unit = replies.subspan(first, last - first + 1);
    if (!unit.back().is_error() || std::ranges::none_of(unit, is_passing_refusal)) continue;
    for (std::size_t position = first; position <= last; ++position) positions.push_back(position);
  }
  return positions;
}

void throw_if_refused(const Command& command, const Reply& reply) {
  if (!reply.is_error()) return;
  throw RedisError{fmt::format("Redis refused {}{}: {}", command.script() ? "the script " : "",
                               command.name(), printable(reply.text))};
}

}  // namespace interlock::redis

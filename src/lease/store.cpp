#include "lease/store.hpp"

#include <interlock/errors.hpp>

namespace interlock::lease {

std::optional<Draw> Store::write_and_draw(const Claim& claim) {
  if (!write(claim)) return std::nullopt;
  try {
    return draw(0);
  } catch (const RedisUnavailable& cause) {
    // The write has had its effect.
    throw RedisError{cause.what()};
  }
}

Draw Store::mark_draw_and_read(Duration marker_ttl, std::string_view key) {
  extend_marker(marker_ttl);
  Draw drawn = draw(0);
  if (std::optional<Copy> copy = read(key)) drawn.holder = std::move(copy->uuid);
  return drawn;
}

}  // namespace interlock::lease

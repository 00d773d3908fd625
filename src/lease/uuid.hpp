#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <interlock/time.hpp>

namespace interlock::lease {

/// A lease's value must be a UUID and nothing else, and a second key would double its cost. So the
/// UUID, of the free-form version 8, carries these two facts beside 62 random bits.
struct Origin {
  /// To the millisecond.
  Time obtained_at;
  /// Rounded up to 1023 or fewer milliseconds, seconds, minutes or hours, and capped there.
  Duration ttl;
};

std::string make_uuid(const Origin& origin);

/// No value for a UUID that another client made.
std::optional<Origin> origin_of(std::string_view uuid);

}  // namespace interlock::lease

#pragma once

#include <cstdint>

#include <cctz/civil_time.h>

#include "cron/fields.hpp"

namespace interlock::cron {

enum class Direction : std::uint8_t { forward, backward };

/// Whether the day of the month and the weekday select it. The month has no say.
bool selects_day(const Fields& fields, cctz::civil_day day);

/// The first wall-clock time that `fields` select, going from `from` (included) in `direction`.
cctz::civil_second find_match(const Fields& fields, cctz::civil_second from, Direction direction);

}  // namespace interlock::cron

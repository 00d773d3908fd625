#pragma once

#include <string_view>

#include <cctz/time_zone.h>

namespace interlock::cron {

/// Reads an IANA name, or an offset such as `+09:00` or `-0330`. Throws ConfigError.
cctz::time_zone parse_zone(std::string_view text);

}  // namespace interlock::cron

#pragma once

#include <string>
#include <string_view>

#include <cctz/time_zone.h>

namespace interlock::cron {

struct Zone {
  std::string name;
  cctz::time_zone rules;
};

/// Reads an IANA name, or an offset such as `+09:00` or `-0330`. Throws ConfigError.
Zone parse_zone(std::string_view text);

/// That of `TZ`, or else of /etc/localtime. Throws ConfigError for a `TZ` that the C library would
/// silently take for UTC, or whose rules cannot be followed.
Zone local_zone();

}  // namespace interlock::cron

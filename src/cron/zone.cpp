#include "cron/zone.hpp"

#include <algorithm>
#include <cctype>
#include <chrono>
#include <string>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"

namespace interlock::cron {
namespace {

// cctz would also open a path, and a schedule has no business naming files.
bool is_zone_name(std::string_view text) {
  return !text.starts_with('/') && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '_' || c == '+' || c == '-';
  });
}

}  // namespace

cctz::time_zone parse_zone(std::string_view text) {
  if (text.starts_with('+') || text.starts_with('-')) {
    std::chrono::sys_seconds epoch_there;
    if (cctz::parse("%Ez", std::string{text}, cctz::utc_time_zone(), &epoch_there)) {
      return cctz::fixed_time_zone(-epoch_there.time_since_epoch());
    }
  } else if (cctz::time_zone zone;
             is_zone_name(text) && cctz::load_time_zone(std::string{text}, &zone)) {
    return zone;
  }
  throw ConfigError{fmt::format(
      "time zone {}: expected a tzdata name such as Europe/Paris, or an offset such as +09:00",
      in_quotes(text))};
}

}  // namespace interlock::cron

#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include <interlock/time.hpp>

namespace interlock {

using SteadyTime = std::chrono::steady_clock::time_point;

inline Time wall_now() {
  return std::chrono::system_clock::now();
}

inline SteadyTime steady_now() {
  return std::chrono::steady_clock::now();
}

inline double to_seconds(Duration duration) {
  return std::chrono::duration<double>{duration}.count();
}

inline std::int64_t to_milliseconds(Duration duration) {
  return std::chrono::ceil<std::chrono::milliseconds>(duration).count();
}

/// Clamped to about 145 years either way, so that sums of two cannot overflow.
Duration from_seconds(double seconds);

inline Time from_epoch_seconds(double seconds) {
  return Time{from_seconds(seconds)};
}

/// Seconds to the microsecond, always with a decimal point and as short as Ruby would write them.
void append_seconds(std::string& out, Duration duration);
std::string epoch_seconds(Time time);

/// UTC with milliseconds: `2027-01-02T15:04:05.678Z`.
void append_iso8601(std::string& out, Time time);
std::string iso8601(Time time);

/// Reads `250ms`, `90s`, `5m`, `1.5h`, `7d`, `1h30m`, or a bare number of seconds. Throws
/// ConfigError.
Duration parse_duration(std::string_view text);

/// For people, in at most two units: `250ms`, `1.5s`, `5m`, `2h30m`.
std::string format_duration(Duration duration);

}  // namespace interlock

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "support/time.hpp"
#include "telemetry/log.hpp"

namespace interlock::telemetry {

/// Logs the first of a run of failures, and then how long they lasted. Not thread-safe.
class OutageLog {
 public:
  /// `activity` completes "cannot ...".
  OutageLog(Logger& logger, std::string activity, LogLevel level = LogLevel::error)
      : logger_{logger}, activity_{std::move(activity)}, level_{level} {}

  /// Returns how long to wait before trying again.
  Duration failed(std::string_view cause);
  void succeeded();

  bool is_failing() const { return since_.has_value(); }
  const std::string& activity() const { return activity_; }

 private:
  Logger& logger_;
  std::string activity_;
  LogLevel level_;
  std::optional<SteadyTime> since_;
};

}  // namespace interlock::telemetry

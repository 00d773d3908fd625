#pragma once

#include <functional>
#include <string_view>

namespace interlock {

enum class LogLevel { debug, info, warn, error, off };

enum class LogFormat {
  automatic,  ///< text on a terminal, JSON anywhere else
  json,
  text,
};

struct LogOptions {
  LogLevel level = LogLevel::info;
  LogFormat format = LogFormat::automatic;
  /// Receives whole lines, several at a time, from one thread. Unset, they go to standard output.
  /// If it throws, those lines are lost and nothing else is.
  std::function<void(std::string_view lines)> sink{};
};

}  // namespace interlock

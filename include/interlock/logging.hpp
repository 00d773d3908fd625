#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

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
  /// Fields of a payload that logs and listings show, besides `meta.*` and those that Sidekiq and
  /// Interlock write. A name that ends in `*` stands for all that begin with the rest of it.
  std::vector<std::string> loggable_fields{};
};

}  // namespace interlock

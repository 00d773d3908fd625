#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <interlock/command.hpp>

namespace interlock::cli {

/// A command line, understood.
struct Request {
  const Command* command = nullptr;
  /// By parameter. A switch that was given has one value.
  std::map<std::string, std::vector<std::string>, std::less<>> values;
};

/// No value if it has printed the help or the version instead. Throws ConfigError for bad usage.
std::optional<Request> parse(std::span<char* const> argv, std::span<const Command> commands);

}  // namespace interlock::cli

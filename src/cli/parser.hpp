#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <interlock/command.hpp>

namespace interlock::cli {

/// A parameter's `usage` in parts.
struct Usage {
  explicit Usage(const Parameter& parameter);
  /// By which an Invocation knows it.
  const std::string& name() const { return names.back(); }

  /// Such as `-q` and `--queue`, the long one last.
  std::vector<std::string> names;
  /// What stands for its value, such as `FILE`. Empty for a switch.
  std::string placeholder;
};

/// Those that every command takes.
std::vector<Parameter> common_parameters();

/// A command line, understood.
struct Request {
  /// The last value given.
  std::optional<std::string> value(std::string_view parameter) const;

  /// The name that the program was run by, without its folder.
  std::string program;
  const Command* command = nullptr;
  /// By parameter. A switch that was given has one value.
  std::map<std::string, std::vector<std::string>, std::less<>> values;
};

/// No value if it has printed the help or the version instead. Throws ConfigError for bad usage.
std::optional<Request> parse(std::span<char* const> argv, std::span<const Command> commands);

}  // namespace interlock::cli

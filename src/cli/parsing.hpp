#pragma once

// Applies a parser that throws ConfigError to somebody's text, and says in the error where the
// text came from.

#include <optional>
#include <string>
#include <string_view>

#include <interlock/command.hpp>
#include <interlock/errors.hpp>
#include <interlock/setting.hpp>

namespace interlock::cli {

template <class Action>
auto blaming(const Setting& setting, Action action) {
  try {
    return action();
  } catch (const Error& cause) {
    setting.refuse(cause.what());
  }
}

template <class Parse>
auto parsed(const Setting& setting, Parse parse) {
  const std::string text = setting.text();
  return blaming(setting, [&] { return parse(text); });
}

/// No value if the parameter was not given.
template <class Parse>
auto parsed(const Invocation& invocation, std::string_view parameter, Parse parse)
    -> std::optional<decltype(parse(""))> {
  const auto text = invocation.text(parameter);
  if (!text) return std::nullopt;
  try {
    return std::make_optional(parse(*text));
  } catch (const ConfigError& cause) {
    throw ConfigError{std::string{parameter} + ": " + cause.what()};
  }
}

}  // namespace interlock::cli

#pragma once

// A target takes any bytes and throws if a property of a parser does not hold for them. Any
// exception that it does not expect is a finding too.

#include <map>
#include <optional>
#include <string_view>
#include <type_traits>

namespace interlock::fuzz {

using Check = void (*)(std::string_view input);

/// By name, which is also that of the target's file and of its folder of seeds.
const std::map<std::string_view, Check>& targets();

/// Defining one adds it to `targets`.
struct Target {
  Target(std::string_view name, Check check);
};

/// Throws std::logic_error, which no parser catches.
void require(bool holds, std::string_view property);

/// Requires that a message says something, on one line that is safe for a terminal.
void require_readable(std::string_view message);

/// No value if `parse` throws `Refusal`.
template <class Refusal, class Parse>
std::optional<std::invoke_result_t<Parse>> unless_refused(Parse parse) {
  try {
    return parse();
  } catch (const Refusal& refusal) {
    require_readable(refusal.what());
    return std::nullopt;
  }
}

}  // namespace interlock::fuzz

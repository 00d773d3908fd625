#pragma once

// Completion for shells. Their scripts know nothing of the commands: on each Tab they run the
// program with `__complete` and the words up to the cursor. It answers with `paths`, `folders` or
// `words` on the first line, and then a line for each word, with a tab and its description.

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/session.hpp"

namespace interlock::cli {

inline constexpr std::string_view completion_word = "__complete";

/// Prints that answer. It calls `configure` only if it needs the configuration.
void complete(std::span<char* const> words, std::span<const Command> commands,
              const std::function<config::Configuration(const Request&)>& configure);

}  // namespace interlock::cli

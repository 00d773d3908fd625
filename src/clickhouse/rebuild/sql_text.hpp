#pragma once

// Taking apart the lists and calls that ClickHouse prints in types and definitions.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clickhouse/client/sql.hpp"

namespace interlock::clickhouse::rebuild {

using Tokens = std::span<const Token>;

/// The text from the first token to the last.
std::string text_of(Tokens tokens);
/// The position of the first token with this text that is in no brackets, or else the size.
std::size_t find_outermost(Tokens tokens, std::string_view text);
/// The parts between the commas that are in no brackets.
std::vector<std::string> split_list(Tokens tokens);

/// `name`, `name(arguments)` or `(arguments)`.
struct Call {
  /// Reads the one that the tokens begin with.
  static Call at(Tokens tokens);
  static Call parse(std::string_view text) { return at(tokenize(text)); }

  std::string name;
  std::vector<std::string> arguments{};
  /// In tokens.
  std::size_t length = 0;
};

}  // namespace interlock::clickhouse::rebuild

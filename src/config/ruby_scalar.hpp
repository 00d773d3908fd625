#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace interlock::config {

/// What Ruby's YAML makes of a value that is written without quotes.
struct RubyScalar {
  enum class Type : std::uint8_t {
    null,
    boolean,
    integer,
    real,
    string,
    symbol,
    date,
    /// A time, an infinity, or a number out of range. JSON has no one way to write these.
    other,
  };

  static RubyScalar read(std::string_view plain);

  Type type;
  /// A number is spelled as JSON would have it, a symbol has no colon, and a date has ten digits
  /// and dashes.
  std::string text;
};

}  // namespace interlock::config

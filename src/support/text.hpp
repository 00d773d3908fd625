#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>

namespace interlock {

/// The number that all of `text` spells, if it does and the number fits.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto parsed = std::from_chars(text.begin(), text.end(), number);
  if (parsed.ec != std::errc{} || parsed.ptr != text.end()) return std::nullopt;
  return number;
}

/// ASCII letters only.
std::string lowercase(std::string_view text);

/// Two lowercase digits for each byte.
std::string to_hex(std::span<const unsigned char> bytes);

/// The first `characters` characters of UTF-8 text.
std::string_view first_characters(std::string_view text, std::size_t characters);

/// Whether `text` needs nothing but quotes to be a JSON string.
bool is_plain_ascii(std::string_view text);

/// Appends `text` as a JSON string. Invalid UTF-8 becomes U+FFFD.
void append_json_string(std::string& out, std::string_view text);
std::string json_string(std::string_view text);

/// Somebody's text as part of a message: quoted, escaped and cut to a readable length.
std::string in_quotes(std::string_view text);

/// Somebody's text for a terminal, with control characters escaped.
std::string printable(std::string_view text);

/// Throws ConfigError, which speaks of `what`, unless the name has 1 to 255 bytes and no control
/// characters.
void require_name(std::string_view what, std::string_view name);

/// As the source spells it, such as `std::runtime_error`.
std::string type_name(const std::type_info& type);
std::string demangled(const char* symbol);

/// Inside a `catch`, the message of whatever was thrown.
std::string current_exception_text();

/// What the C library says about an `errno` value.
std::string error_text(int error_number);

}  // namespace interlock

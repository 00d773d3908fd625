#include "support/text.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <system_error>

#include <cxxabi.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <interlock/errors.hpp>

namespace interlock {

std::string lowercase(std::string_view text) {
  std::string lower{text};
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string to_hex(std::span<const unsigned char> bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex(2 * bytes.size(), '0');
  for (auto out = hex.begin(); const unsigned char byte : bytes) {
    *out++ = digits[byte >> 4];
    *out++ = digits[byte & 15];
  }
  return hex;
}

std::string_view first_characters(std::string_view text, std::size_t characters) {
  // Invalid text may have no boundaries at all, so no character gets more than four bytes.
  text = text.substr(0, 4 * characters);
  for (std::size_t position = 0; position < text.size(); ++position) {
    const bool starts_character = (static_cast<unsigned char>(text[position]) & 0xC0) != 0x80;
    if (starts_character && characters-- == 0) return text.substr(0, position);
  }
  return text;
}

// Every string of every job and log line comes through here, so it tests eight bytes at a time.
bool is_plain_ascii(std::string_view text) {
  constexpr std::uint64_t ones = 0x0101010101010101;
  const auto is_plain = [](std::uint64_t bytes) {
    // In each term, a byte's top bit is set if it is below 0x20, above 0x7E, or that character.
    const std::uint64_t tops = (bytes - 0x20 * ones) | (bytes + ones) | bytes |
                               ((bytes ^ ('"' * ones)) - ones) | ((bytes ^ ('\\' * ones)) - ones);
    return (tops & (0x80 * ones)) == 0;
  };
  std::uint64_t bytes = 0;
  for (; text.size() >= sizeof bytes; text.remove_prefix(sizeof bytes)) {
    std::memcpy(&bytes, text.data(), sizeof bytes);
    if (!is_plain(bytes)) return false;
  }
  bytes = ' ' * ones;
  for (const char each : text) bytes = (bytes << 8) | static_cast<unsigned char>(each);
  return is_plain(bytes);
}

void append_json_string(std::string& out, std::string_view text) {
  if (is_plain_ascii(text)) {
    out += '"';
    out += text;
    out += '"';
  } else {
    out += nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
}

std::string json_string(std::string_view text) {
  std::string json;
  append_json_string(json, text);
  return json;
}

std::string in_quotes(std::string_view text) {
  const std::string_view start = first_characters(text, 200);
  return fmt::format("{:?}{}", start, start.size() < text.size() ? "..." : "");
}

std::string printable(std::string_view text) {
  if (is_plain_ascii(text)) return std::string{text};
  // fmt knows which characters are printable. Quotes and backslashes are, so they skip it.
  std::string shown;
  while (!text.empty()) {
    const std::string_view run = text.substr(0, text.find_first_of("\"\\"));
    const std::string escaped = fmt::format("{:?}", run);
    shown.append(escaped, 1, escaped.size() - 2).append(text.substr(run.size(), 1));
    text.remove_prefix(std::min(text.size(), run.size() + 1));
  }
  return shown;
}

void require_name(std::string_view what, std::string_view name) {
  const auto is_control = [](unsigned char byte) { return byte < 0x20 || byte == 0x7F; };
  if (name.empty() || name.size() > 255 || std::ranges::any_of(name, is_control)) {
    throw ConfigError{fmt::format(
        "{} must have 1 to 255 bytes and no control characters, unlike {}", what, in_quotes(name))};
  }
}

std::string demangled(const char* symbol) {
  const std::unique_ptr<char, decltype(&std::free)> name{
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), &std::free};
  return name ? name.get() : symbol;
}

std::string type_name(const std::type_info& type) {
  return demangled(type.name());
}

std::string current_exception_text() {
  try {
    throw;
  } catch (const std::exception& error) {
    return std::string{first_characters(error.what(), 1000)};
  } catch (...) {
    return "it threw something that is not a std::exception";
  }
}

std::string error_text(int error_number) {
  return std::generic_category().message(error_number);
}

}  // namespace interlock

#include "clickhouse/values/escapes.hpp"

#include <charconv>

#include "clickhouse/client/sql.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

std::optional<char> byte_of(std::string_view hex) {
  unsigned char byte = 0;
  if (hex.size() != 2 || std::from_chars(hex.begin(), hex.end(), byte, 16).ptr != hex.end()) {
    return std::nullopt;
  }
  return static_cast<char>(byte);
}

}  // namespace

void append_escaped(std::string_view bytes, std::string& out) {
  for (const char letter : bytes) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < ' ' || byte > '~') {
      out.append("\\x").append(to_hex({&byte, 1}));
    } else {
      if (letter == '\\' || letter == '\'') out += '\\';
      out += letter;
    }
  }
}

std::optional<char> take_byte(std::string_view& rest) {
  const std::string_view taken = rest.substr(0, rest[0] != '\\'           ? 1
                                                : rest.starts_with("\\x") ? 4
                                                                          : 2);
  rest.remove_prefix(taken.size());
  if (taken[0] != '\\') return taken[0];
  if (taken.starts_with("\\x")) return byte_of(taken.substr(2));
  if (taken.find_first_of("bfnrtv0\\'\"", 1) != 1) return std::nullopt;
  return unescape(taken)[0];
}

std::optional<std::string> without_escapes(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    const std::optional<char> byte = take_byte(text);
    if (!byte) return std::nullopt;
    bytes += *byte;
  }
  return bytes;
}

std::optional<std::string> bytes_of(std::string_view text) {
  if (!text.starts_with("\\x")) return std::nullopt;
  std::string bytes;
  for (std::size_t at = 2; at < text.size(); at += 2) {
    const std::optional<char> byte = byte_of(text.substr(at, 2));
    if (!byte) return std::nullopt;
    bytes += *byte;
  }
  return bytes;
}

std::string show_field(std::string_view field) {
  if (field == "\\N") return "NULL";
  return printable(first_characters(without_escapes(field).value_or(std::string{field}), 200));
}

}  // namespace interlock::clickhouse

// UUIDs and IP addresses.

#include <array>
#include <cctype>

#include <arpa/inet.h>

#include "clickhouse/values/scalars.hpp"

namespace interlock::clickhouse {

bool append_uuid(std::string_view text, std::string& out) {
  const bool has_dashes = text.size() == 36;
  for (const char place : std::string_view{"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"}) {
    if (place == '-') {
      if (has_dashes && !take(text, '-')) return false;
      out += '-';
      continue;
    }
    if (text.empty() || std::isxdigit(static_cast<unsigned char>(text[0])) == 0) return false;
    out += static_cast<char>(std::tolower(text[0]));
    text.remove_prefix(1);
  }
  return text.empty();
}

bool append_address(const ColumnType& type, std::string_view text, std::string& out) {
  const int family = type.kind == ColumnType::Kind::ipv6 ? AF_INET6 : AF_INET;
  const bool is_mapped = family == AF_INET6 && text.find(':') == std::string_view::npos;
  const std::string given = (is_mapped ? "::ffff:" : "") + std::string{text};
  in6_addr address{};
  std::array<char, INET6_ADDRSTRLEN> printed{};
  if (given.find('\0') != std::string::npos || inet_pton(family, given.c_str(), &address) != 1) {
    return false;
  }
  out += inet_ntop(family, &address, printed.data(), printed.size());
  return true;
}

}  // namespace interlock::clickhouse

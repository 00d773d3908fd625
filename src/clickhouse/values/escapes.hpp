#pragma once

// Bytes as text, in COPY's format and in ClickHouse's.

#include <optional>
#include <string>
#include <string_view>

namespace interlock::clickhouse {

/// The result is ASCII, so that a batch is valid text in PostgreSQL whatever bytes it stands for.
void append_escaped(std::string_view bytes, std::string& out);

/// Takes a byte, or its escape, from the front of `rest`. Returns nothing for an escape that could
/// mean several things.
std::optional<char> take_byte(std::string_view& rest);
std::optional<std::string> without_escapes(std::string_view text);

/// From a `bytea`, which is a backslash, an x and then digits.
std::optional<std::string> bytes_of(std::string_view text);

/// A field of TabSeparated, for a message.
std::string show_field(std::string_view field);

}  // namespace interlock::clickhouse

#pragma once

#include <string_view>
#include <vector>

#include <interlock/clickhouse_client.hpp>

namespace interlock::clickhouse {

/// Reads TabSeparatedWithNames. Throws Error if it is anything else.
Result parse_result(std::string_view text);

/// The pieces between separators; empty text has one.
std::vector<std::string_view> split(std::string_view text, char separator);

}  // namespace interlock::clickhouse

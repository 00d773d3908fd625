#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <interlock/options.hpp>

namespace interlock {

/// Reads `100/s`, `20/m`, `5/10s`, or a bare count for each second. Throws ConfigError.
Rate parse_rate(std::string_view text);
/// A rate, or no value for `unlimited`.
std::optional<Rate> parse_pace(std::string_view text);
std::string format_rate(const Rate& rate);

}  // namespace interlock

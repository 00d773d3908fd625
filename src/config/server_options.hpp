#pragma once

// A server's options as the command line and the file write them. Each function throws ConfigError.

#include <optional>
#include <string_view>
#include <vector>

#include <interlock/server.hpp>
#include <interlock/setting.hpp>

namespace interlock::config {

inline constexpr int most_threads = 10'000;

/// `NAME` or `NAME,WEIGHT`.
QueueOption parse_queue(std::string_view text);
LogLevel parse_log_level(std::string_view text);
LogFormat parse_log_format(std::string_view text);

void read_server_options(const Setting& file, ServerOptions& options);

}  // namespace interlock::config

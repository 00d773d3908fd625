#pragma once

// The keys of a sidekiq.yml that only Ruby's Sidekiq and its plug-ins read.

#include <string>
#include <string_view>
#include <vector>

#include <interlock/setting.hpp>

namespace interlock::config {

bool is_ruby_key(std::string_view name);

/// Accepts those at the top level, and returns what to say about them. Call it once all of
/// Interlock's own keys have been looked up.
std::vector<std::string> accept_ruby_keys(const Setting& file);

}  // namespace interlock::config

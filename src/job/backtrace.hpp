#pragma once

// Sidekiq's `error_backtrace`: a JSON array of lines, compressed, in Base64.

#include <string>
#include <vector>

#include "job/payload.hpp"

namespace interlock::job {

std::string packed_backtrace(const std::string& backtrace);
/// None if the field is missing or cannot be read.
std::vector<std::string> backtrace_of(const Payload& payload);

}  // namespace interlock::job

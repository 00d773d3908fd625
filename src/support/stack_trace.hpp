#pragma once

#include <span>
#include <string>

namespace interlock {

/// One line for each frame: its function, and its file and line if the program has debug
/// information. Thread-safe.
std::string describe_stack(std::span<void* const> return_addresses);

}  // namespace interlock

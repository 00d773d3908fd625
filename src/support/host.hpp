#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <interlock/time.hpp>

namespace interlock {

std::string host_name();

/// No value if it is unset or empty.
std::optional<std::string> environment_variable(const std::string& name);

/// This process's resident memory.
std::int64_t resident_kilobytes();

/// The processor time that the calling thread has used.
Duration thread_cpu_time();

}  // namespace interlock

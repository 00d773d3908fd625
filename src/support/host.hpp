#pragma once

#include <cstdint>
#include <string>

#include <interlock/time.hpp>

namespace interlock {

std::string host_name();

/// This process's resident memory.
std::int64_t resident_kilobytes();

/// The processor time that the calling thread has used.
Duration thread_cpu_time();

}  // namespace interlock

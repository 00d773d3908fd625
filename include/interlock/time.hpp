#pragma once

#include <chrono>

namespace interlock {

using Duration = std::chrono::nanoseconds;
using Time = std::chrono::system_clock::time_point;

}  // namespace interlock

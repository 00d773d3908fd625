#pragma once

// What a server says of itself, and of jobs from outside the thread that runs them.

#include <cstdint>
#include <optional>

#include "server/services.hpp"

namespace interlock::server {

/// `port` is the HTTP listener's. It warns too of workers whose jobs would not run here.
void log_start(Services& services, std::optional<std::uint16_t> port);

void log_running_jobs(Services& services);

/// Logs and counts a job that a limit has parked.
void note_limited(Services& services, const JobView& job);

}  // namespace interlock::server

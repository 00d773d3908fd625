#pragma once

#include <span>
#include <vector>

#include <interlock/job.hpp>

namespace interlock::client {

/// Fills in each job's missing `jid` and correlation id, and runs the middleware. Returns, for
/// each job, whether the middleware let it pass.
std::vector<bool> prepare(std::span<Job> jobs, std::span<const ClientMiddleware> middleware);

}  // namespace interlock::client

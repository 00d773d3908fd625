#pragma once

#include <span>
#include <vector>

#include <interlock/client.hpp>

#include "job/new_job.hpp"
#include "store/shards.hpp"

namespace interlock::store {

/// Enqueues the jobs in order, a bounded number to each round trip. If a later round trip fails,
/// the error says how many were enqueued before it.
std::vector<Receipt> push(Router& router, std::span<const job::NewJob> jobs);

}  // namespace interlock::store

#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "admin/jobs.hpp"
#include "job/payload.hpp"

namespace interlock::admin {

using JobVisitor = std::function<void(JobSet, const job::Payload&, std::string_view queue)>;

/// Visits the readable ones among about `most` of the first jobs in each queue, and in `schedule`,
/// `retry` and `busy`. Returns whether those were all.
bool sample_jobs(Store& store, std::int64_t most, const JobVisitor& visit);

}  // namespace interlock::admin

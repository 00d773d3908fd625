#pragma once

// How Rails's ActiveJob puts a job into a Sidekiq payload.

#include <string>
#include <string_view>

#include <interlock/job.hpp>

namespace interlock::job {

/// The name that every version of Sidekiq can run.
inline constexpr std::string_view active_job_wrapper =
    "ActiveJob::QueueAdapters::SidekiqAdapter::JobWrapper";

inline bool is_active_job_wrapper(std::string_view class_name) {
  return class_name == "Sidekiq::ActiveJob::Wrapper" || class_name == active_job_wrapper;
}

/// The wrapper's argument list, around the job's own `arguments`.
std::string active_job_arguments(const Job& job, std::string_view arguments, Time now);

}  // namespace interlock::job

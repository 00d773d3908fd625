#pragma once

// How a job is shown, by the commands and by the dashboard.

#include <interlock/command.hpp>

#include "admin/jobs.hpp"
#include "job/payload.hpp"

namespace interlock::admin {

/// Unless they are revealed, a job's arguments and unknown fields are hidden as they are in logs.
enum class Arguments { hidden, revealed };

/// Whether the value of a field of the payload, other than `args`, may be seen.
bool shows_field(const Invocation& invocation, std::string_view name, Arguments arguments);

/// The text of each value is cut to fit a table; its JSON is whole.
Record job_row(const Invocation& invocation, const FoundJob& job, Arguments arguments);
/// Every field of the job's parsed `payload`, up to a thousand.
Record job_details(const Invocation& invocation, const FoundJob& job, const job::Payload& payload,
                   Arguments arguments);

}  // namespace interlock::admin

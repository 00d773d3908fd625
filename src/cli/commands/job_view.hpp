#pragma once

// How a job is shown. Without `--reveal`, its arguments are hidden as they are in logs.

#include "admin/jobs.hpp"
#include "cli/session.hpp"

namespace interlock::cli {

Record job_row(const Session& session, const admin::FoundJob& job);
Record job_details(const Session& session, const admin::FoundJob& job);

}  // namespace interlock::cli

#pragma once

// The fates of jobs that have been read, with the changes that each makes to the payload.

#include <string_view>

#include "job/failure.hpp"
#include "job/postponement.hpp"
#include "server/task.hpp"

namespace interlock::server {

/// For a job that will not come back. Null if it leaves nothing behind.
FatePointer gone(const job::Payload& payload, bool may_have_cursor);
/// Lets a job that has run, and will not come back, be followed by the run that it may owe.
void allow_rerun(store::Fate& fate, const job::Payload& payload, Time now);

FatePointer after_failure(const job::Payload& payload, job::RetryDecision decision,
                          bool may_have_cursor, Time now);
FatePointer unreadable(std::string_view text, Time now);
FatePointer deferred(const job::Payload& payload, std::string_view queue, std::string_view by,
                     Time until);
FatePointer rescheduled(const job::Payload& payload, std::string_view queue, Time until);
FatePointer postponed(const job::Payload& payload, std::string_view queue,
                      const job::Postponement& postponement, Time until);
FatePointer snoozed(const job::Payload& payload, std::string_view queue, Time until);
/// To the back of its queue, to go on from its cursor.
FatePointer yielded(const job::Payload& payload, Time now);

}  // namespace interlock::server

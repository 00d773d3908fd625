#pragma once

// The transitions of jobs that have been read, with the changes that each makes to the payload.

#include <string_view>

#include "job/failure.hpp"
#include "job/postponement.hpp"
#include "server/fetch/fetched_job.hpp"

namespace interlock::server {

/// For a job that is not run, so that only its payload can tell.
bool may_have_cursor(const job::Payload& payload);

/// For a job that will not come back. Null if it leaves nothing behind.
TransitionPointer gone(const job::Payload& payload, bool has_cursor);
/// Lets a job that has run, and will not come back, be followed by the run that it may owe.
void allow_rerun(store::Transition& transition, const job::Payload& payload, Time now);

TransitionPointer after_failure(const job::Payload& payload, job::RetryDecision decision,
                                bool has_cursor, Time now);
TransitionPointer unreadable(std::string_view text, Time now);
TransitionPointer deferred(const job::Payload& payload, std::string_view queue, std::string_view by,
                           Time until);
TransitionPointer postponed(const job::Payload& payload, std::string_view queue,
                            const job::Postponement& postponement, Time until);
TransitionPointer snoozed(const job::Payload& payload, std::string_view queue, Time until);
/// To the back of its queue, to go on from its cursor.
TransitionPointer yielded(const job::Payload& payload, Time now);

}  // namespace interlock::server

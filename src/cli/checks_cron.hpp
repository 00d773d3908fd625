#pragma once

#include <interlock/doctor.hpp>

#include "cli/session.hpp"

namespace interlock::cli {

/// Whether the servers agree on the zone of the cron entries that have none.
void check_cron(Findings& findings, Session& session);

}  // namespace interlock::cli

#pragma once

// For `doctor`.

#include <string>
#include <vector>

#include <interlock/doctor.hpp>

#include "postgres/schema.hpp"

namespace interlock::postgres {

/// The server and the outbox.
std::vector<Finding> checks(const std::string& url);

/// Returns whether the schema is there to be used.
bool check_schema(Findings& findings, Connection& database, const Schema& schema);

}  // namespace interlock::postgres

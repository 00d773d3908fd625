#pragma once

// Jobs as a file of JSON lines, such as
//   {"set":"dead","score":"1800000000.5","payload":"{\"class\":...}"}
//   {"set":"queue","queue":"default","payload":"..."}
// The payload is a string, so its bytes survive. One that is not UTF-8 is in `payload_hex`.

#include <cstdint>
#include <istream>
#include <ostream>

#include "admin/audit.hpp"
#include "admin/jobs.hpp"

namespace interlock::admin {

/// Returns how many. Throws Error if the stream fails.
std::int64_t export_jobs(Store& store, const JobFilter& filter, std::ostream& out);

/// Returns how many jobs the stream holds. Throws ConfigError, with the line, for a bad one.
std::int64_t check_import(std::istream& in);

/// Puts each job back in its set; parked and busy ones go to their queue. A line that is a bare
/// Sidekiq payload is enqueued as it is. Call `check_import` first, to import all or nothing.
std::int64_t import_jobs(Store& store, const Author& author, const std::string& source,
                         std::istream& in);

}  // namespace interlock::admin

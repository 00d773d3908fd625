#pragma once

// Jobs as a file of JSON lines, such as
//   {"set":"dead","score":"1800000000.5","payload":"{\"class\":...}"}
//   {"set":"queue","queue":"default","payload":"..."}
// The payload is a string, so its bytes survive. One that is not UTF-8 is in `payload_hex`.
// A job that holds its deduplication key has `dedup_value` and `dedup_ms`, and one with a cursor
// has `cursor`, the fields of its hash as the text of a JSON object.

#include <cstdint>
#include <istream>
#include <ostream>
#include <stop_token>
#include <string>

#include "admin/audit.hpp"
#include "admin/jobs.hpp"

namespace interlock::admin {

/// Returns how many. Throws Error if the stream fails.
std::int64_t export_jobs(Store& store, const JobFilter& filter, std::ostream& out);

/// What `check_import` has learnt of a stream.
struct ImportFile {
  std::int64_t jobs = 0;
  /// Of the jobs alone, so that line endings and blank lines do not count.
  std::string digest{};
};

/// Throws ConfigError, with the line, for a bad one.
ImportFile check_import(std::istream& in);

struct ImportOptions {
  /// For messages and the audit log.
  std::string source;
  /// Whether to add the jobs that an earlier import of the same file has added.
  bool again = false;
  std::stop_token stop{};
};

struct Imported {
  std::int64_t now = 0;
  /// By earlier runs that did not finish.
  std::int64_t before = 0;
};

/// Puts each job back in its set; parked and busy ones go to their queue. A line that is a bare
/// Sidekiq payload is enqueued as it is. It goes on where an earlier import of `file` stopped.
/// Throws Error if it is stopped, or if that import has finished.
Imported import_jobs(Store& store, const Author& author, const ImportFile& file, std::istream& in,
                     const ImportOptions& options);

}  // namespace interlock::admin

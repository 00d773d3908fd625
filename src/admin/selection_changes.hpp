#pragma once

// As job_changes.hpp, for a Selection, and for somebody who watches from another thread.

#include <atomic>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>

#include "admin/job_changes.hpp"
#include "admin/search.hpp"

namespace interlock::admin {

struct BulkProgress {
  /// How many jobs there are to read, roughly.
  std::atomic<std::int64_t> total = 0;
  std::atomic<std::int64_t> read = 0;
  std::atomic<std::int64_t> changed = 0;
  /// Ends the change early, and leaves the other jobs as they were.
  std::stop_source stop;
};

struct BulkChange {
  Selection selection;
  /// For the audit log.
  std::string description;
  /// For jobs that were picked from a list: how many, and the first one's index then. Reading
  /// starts near there, and ends when all are found.
  std::optional<std::int64_t> picked{};
  std::int64_t first_index = 0;
};

std::int64_t delete_selected(Store& store, const Author& author, const BulkChange& change,
                             BulkProgress& progress);
Retried retry_selected(Store& store, const Author& author, const BulkChange& change,
                       BulkProgress& progress);

}  // namespace interlock::admin

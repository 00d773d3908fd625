#pragma once

// As job_changes.hpp, for a Selection, and for somebody who watches from another thread.

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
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
  /// Jobs that a deletion left because their own times say that they came after its start.
  std::atomic<std::int64_t> spared = 0;
  /// Ends the change early, and leaves the other jobs as they were.
  std::stop_source stop;
};

/// Jobs that were picked from a list.
struct Picks {
  /// One job is taken for each.
  std::multiset<std::string> names;
  std::function<std::string(const FoundJob&)> name_of;
  /// The first one's index then. Reading starts near there, and ends when all are found.
  std::int64_t first_index = 0;
};

struct BulkChange {
  Selection selection;
  /// For the audit log.
  std::string description{};
  std::optional<Picks> picks{};
};

/// Not audited. Unless it is for picks or for one jid, it spares jobs that come after its start.
void delete_selection(Store& store, const BulkChange& change, BulkProgress& progress,
                      const Tally& tally);

std::int64_t delete_selected(Store& store, const Author& author, const BulkChange& change,
                             BulkProgress& progress);
Retried retry_selected(Store& store, const Author& author, const BulkChange& change,
                       BulkProgress& progress);

}  // namespace interlock::admin

#pragma once

// Retrying or deleting many jobs, and saying what came of it, for the commands and the dashboard.

#include <cstdint>
#include <string>
#include <string_view>

#include <interlock/command.hpp>

#include "admin/selection_changes.hpp"
#include "support/spelling.hpp"

namespace interlock::admin {

enum class BulkAction : std::uint8_t { retry, remove };

/// As in a question: `retry` or `delete`.
std::string_view verb_of(BulkAction action);
/// As it goes on: `enqueueing` or `deleting`.
std::string_view activity_of(BulkAction action);

/// Throws ConfigError if the action makes no sense for this set.
void require_possible(BulkAction action, JobSet set);

struct BulkResult {
  Record record() const;
  /// Such as `Deleted 3 jobs.`, with each amount as `count` writes it.
  std::string describe(std::string (*count)(std::int64_t, std::string_view) = count_of) const;

  BulkAction action;
  Retried retried{};
  std::int64_t deleted = 0;
  /// As in BulkProgress.
  std::int64_t spared = 0;
  bool was_stopped = false;
};

BulkResult change_jobs(Store& store, const Author& author, BulkAction action,
                       const BulkChange& change, BulkProgress& progress);

}  // namespace interlock::admin

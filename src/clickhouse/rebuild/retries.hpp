#pragma once

// A source with a deduplication window drops an insert that is retried, but still hands it to its
// views. Only a target that took the first attempt drops it too, and no statement gives a table a
// token. So rows that a rebuild brings into a target would count twice after a retry.

#include <cstdint>
#include <optional>

#include "clickhouse/rebuild/rebuild_plan.hpp"

namespace interlock::clickhouse::rebuild {

/// What the server has counted since it started, in all of its tables.
struct InsertCounts {
  static InsertCounts read(const Client& client);
  bool operator==(const InsertCounts&) const = default;

  std::int64_t failed = 0;
  std::int64_t dropped_as_repeats = 0;
};

/// Whether a source of the plan drops retries that this stage's target could count.
bool is_exposed_to_retries(const Plan& plan, const Stage& stage);

/// The first source that drops retries, and for which a writer may still owe one.
std::optional<TableName> source_awaiting_retries(const Client& client, const Options& options,
                                                 const Plan& plan);

}  // namespace interlock::clickhouse::rebuild

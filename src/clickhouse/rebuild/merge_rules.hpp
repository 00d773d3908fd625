#pragma once

#include "clickhouse/rebuild/layout.hpp"
#include "clickhouse/rebuild/query_shape.hpp"

namespace interlock::clickhouse::rebuild {

/// What follows from a query that has passed `check_merges`.
struct MergeFacts {
  /// Whether each row that the query returns comes from one row of the source.
  bool is_row_by_row = false;
  /// Whether the query returns each of the target's keys at most once.
  bool has_unique_keys = false;
  /// Whether it hands a ReplacingMergeTree source's mark of deletion on to a target of that kind.
  bool passes_deletions = false;
};

/// Throws Unfit unless the target's merges make one result out of the query's results for any
/// batches of the source's rows. `shape` has an output for each column that the query or a default
/// fills. Ties between rows are a matter of the data, and left to `check_ambiguity`.
MergeFacts check_merges(const QueryShape& shape, const Layout& source, const Layout& target);

}  // namespace interlock::clickhouse::rebuild

#pragma once

#include <string_view>
#include <vector>

#include <interlock/postgres.hpp>

namespace interlock::cells {

/// Locks on values, until the end of the transaction. Values share a fixed number of advisory
/// locks, which bounds their room in PostgreSQL's lock table.
struct ValueLocks {
  std::string_view family;
  /// A power of two.
  int count;

  /// Call it once in a transaction: it takes them in one order, so that no two callers deadlock.
  /// The transaction has an id afterwards.
  void take(postgres::Connection& database, const std::vector<std::string_view>& values) const {
    database.query(
        "SELECT count(pg_advisory_xact_lock(hashtext($1), stripe)), pg_current_xact_id() FROM "
        "(SELECT DISTINCT hashtext(unnest($3::text[]) COLLATE \"C\") & $2 AS stripe ORDER BY 1) "
        "AS stripes",
        family, count - 1, values);
  }
};

}  // namespace interlock::cells

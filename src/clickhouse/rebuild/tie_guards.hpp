#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace interlock::clickhouse::rebuild {

/// What the message begins with when a guard finds a tie.
inline constexpr std::string_view tie_marker = "Rows tie in ";

struct GuardedQuery {
  std::string sql;
  std::size_t guards = 0;
};

/// The query with each call of `any`, `argMax` and the like made to throw if rows with different
/// values have an equal claim.
/// With `skips_nulls`, a NULL does not tie with a value in `any()` and `anyLast()`.
GuardedQuery guard_choices(std::string_view sql, bool skips_nulls);

}  // namespace interlock::clickhouse::rebuild

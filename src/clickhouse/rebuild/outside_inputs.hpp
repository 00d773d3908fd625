#pragma once

#include "clickhouse/rebuild/layout.hpp"
#include "clickhouse/rebuild/query_shape.hpp"

namespace interlock::clickhouse::rebuild {

/// Throws Unfit unless all that a query takes from outside its source is a deterministic function,
/// or a lookup in a table or dictionary whose rows do not depend on merges.
void check_outside_inputs(const Client& client, const QueryShape& shape, const Layout& source,
                          const Layout& target);

}  // namespace interlock::clickhouse::rebuild

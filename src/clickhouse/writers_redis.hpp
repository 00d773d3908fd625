#pragma once

// ClickHouse's record of the Redis in which its writers register. A pause that was made in any
// other Redis would stop nobody.

#include <string>

#include "clickhouse/site.hpp"

namespace interlock::clickhouse {

/// Throws Error if another Redis than the site's is on record.
void require_writers_redis(Site& site);

/// Adds the site's Redis, unless it is there. `former_id` is what it had before it lost its data.
void record_writers_redis(Site& site, const std::string& former_id = "");

/// Makes the site's Redis the only one on record.
void accept_writers_redis(Site& site);

}  // namespace interlock::clickhouse

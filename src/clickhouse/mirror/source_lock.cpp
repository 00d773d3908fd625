#include "clickhouse/mirror/source_lock.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "clickhouse/pause.hpp"
#include "support/waiting.hpp"

namespace interlock::clickhouse {

using namespace std::chrono_literals;

bool is_lock_conflict(const postgres::Refused& refusal) {
  return refusal.sqlstate() == "55P03" || refusal.sqlstate() == "40P01";
}

void read_locked(const Site& site, postgres::Connection& postgres, const SourceTable& source,
                 const Observer& observer, const std::function<void()>& read) {
  // The caller is a writer, for which a migration may be waiting.
  const Patience patience{observer, std::min<Duration>(site.options.wait, 2min)};
  patience.await([&] {
    std::vector<std::string> obstacles;
    try {
      // The timeout is for the locks that a query takes itself, such as those of indexes.
      postgres.script(
          fmt::format("SAVEPOINT reading; SET LOCAL lock_timeout = 50; LOCK TABLE {} IN ACCESS "
                      "SHARE MODE NOWAIT",
                      source.sql));
      read();
    } catch (const postgres::Refused& refusal) {
      if (!is_lock_conflict(refusal)) throw;
      obstacles.push_back("PostgreSQL's transaction that has locked " + source.sql);
    }
    postgres.script("ROLLBACK TO reading; RELEASE reading");
    if (!obstacles.empty()) sleep_unless_stopped(observer.stop, 200ms);
    return obstacles;
  });
}

}  // namespace interlock::clickhouse

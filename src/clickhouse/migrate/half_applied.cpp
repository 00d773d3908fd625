#include "clickhouse/migrate/half_applied.hpp"

#include "clickhouse/confirmed.hpp"
#include "clickhouse/migrate/plan.hpp"

namespace interlock::clickhouse {
namespace {

constexpr std::string_view rollback_suffix = " (going down)";

}  // namespace

void mark_half_applied(Site& site, const History& history, const Standing& standing,
                       const std::string& file_name) {
  const std::string& database = history.topology().database;
  std::string mark = database + '/' + file_name;
  if (!standing.going_up && !is_rollback(mark)) mark += rollback_suffix;
  const redis::Command set{"HSET", half_applied_key, database, mark};
  write_confirmed(site.redis, {&set, 1});
}

void clear_half_applied(Site& site, const History& history) {
  const redis::Command clear{"HDEL", half_applied_key, history.topology().database};
  write_confirmed(site.redis, {&clear, 1});
}

std::optional<std::string> restore_half_applied(Site& site) {
  if (!History{site.clickhouse(), site.topology()}.half_applied()) return std::nullopt;
  // Without the lease, a migrator could finish between the reading and the marking. One that holds
  // it sets the mark itself.
  const std::optional<LeaseGuard> lease = site.leases.hold(migrator_lease, site.options.lease_ttl);
  const History history{site.clickhouse(), site.topology()};
  const std::optional<Standing> half = history.half_applied();
  if (!half) return std::nullopt;
  // A server need not have the files.
  std::string name = file_name_of({}, *half);
  if (lease) mark_half_applied(site, history, *half, name);
  return name;
}

bool is_rollback(std::string_view mark) {
  return mark.ends_with(".down.sql") || mark.ends_with(rollback_suffix);
}

}  // namespace interlock::clickhouse

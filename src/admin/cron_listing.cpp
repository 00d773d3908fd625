#include "admin/cron_listing.hpp"

#include <set>

#include <interlock/errors.hpp>

#include "cron/expression.hpp"
#include "server/worker_registry.hpp"
#include "store/enqueue/ruby_cron.hpp"
#include "support/time.hpp"

namespace interlock::admin {
namespace {

using cron::Expression;

CronEntry as_configured(CronEntry entry, const Workers& workers) {
  workers.apply_options(entry.job);
  return entry;
}

std::optional<Expression> in_zone(const Expression& expression, const std::string& zone) {
  if (zone == expression.zone()) return expression;
  try {
    return Expression::parse(expression.text() + ' ' + zone);
  } catch (const ConfigError&) {
    return std::nullopt;
  }
}

}  // namespace

EntryZones read_entry_zones(store::Store& store, const Workers& workers) {
  std::set<const store::Partition*> partitions;
  for (const CronEntry& entry : registry_of(workers).cron_entries) {
    if (Expression::parse(entry.cron).has_own_zone()) continue;
    partitions.insert(&store.partition(as_configured(entry, workers).job.queue));
  }
  EntryZones zones;
  for (const store::Partition* partition : partitions)
    zones.merge(store::read_cron_zones(*partition));
  return zones;
}

CronState read_cron_state(store::Store& store, const Workers& workers) {
  CronState state{read_entry_zones(store, workers)};
  for (const CronEntry& entry : registry_of(workers).cron_entries) {
    const auto ruby = store::find_ruby_cron_entry(store, entry);
    if (entry.enabled && ruby && !ruby->enabled) state.disabled_in_ruby.insert(entry.name);
  }
  return state;
}

std::string ListedEntry::describe_zone() const {
  if (source == ZoneSource::entry) return zone;
  return zone + (source == ZoneSource::servers ? " (the servers')" : " (this host's)");
}

std::vector<ListedEntry> list_cron(const Workers& workers, const CronState& state) {
  const EntryZones& zones = state.zones;
  const auto now = std::chrono::floor<std::chrono::seconds>(wall_now());
  std::vector<ListedEntry> all;
  for (const CronEntry& entry : registry_of(workers).cron_entries) {
    const auto expression = Expression::parse(entry.cron);
    ListedEntry listed{as_configured(entry, workers), expression.zone()};
    if (!expression.has_own_zone()) {
      const auto found = zones.find(store::cron_id(entry.name, expression.text()));
      listed.source = found == zones.end() ? ZoneSource::this_process : ZoneSource::servers;
      if (found != zones.end()) listed.zone = found->second.in_force;
    }
    const std::optional<Expression> fired = in_zone(expression, listed.zone);
    listed.is_disabled_in_ruby = state.disabled_in_ruby.contains(entry.name);
    if (listed.is_disabled_in_ruby) listed.entry.enabled = false;
    if (listed.entry.enabled && fired) listed.next = fired->next_after(now);
    all.push_back(std::move(listed));
  }
  return all;
}

}  // namespace interlock::admin

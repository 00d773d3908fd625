#include "store/enqueue/cron_ticks.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "job/json.hpp"
#include "store/clock.hpp"
#include "store/enqueue/push_call.hpp"
#include "store/scripts.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using redis::Command;
using std::chrono::seconds;

/// As in shared/cron_entry.lua and cron_sync.lua.
constexpr std::string_view state_suffix = "\nstate";
constexpr seconds zone_lapse{15};

/// As sidekiq-cron names a tick.
std::string ruby_name(std::chrono::sys_seconds tick) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(tick.time_since_epoch().count()));
}

}  // namespace

std::string cron_id(std::string_view name, std::string_view expression) {
  return fmt::format("{}\n{}", name, expression);
}

std::vector<CronPosition> sync_cron(const Partition& partition,
                                    std::span<const CronSetting> settings, bool is_starting) {
  // Each call keeps Redis busy for about a millisecond.
  constexpr std::size_t entries_per_call = 100;
  std::vector<Command> calls;
  for (std::size_t index = 0; const CronSetting& setting : settings) {
    if (index++ % entries_per_call == 0) {
      calls.emplace_back(scripts::cron_sync).keys(partition.keys.cron_ticks()).add(is_starting);
    }
    calls.back().add(setting.id, setting.enabled, setting.local_zone);
  }
  std::vector<CronPosition> positions;
  positions.reserve(settings.size());
  for (const redis::Reply& reply : partition.database.call(calls)) {
    for (const redis::Reply& each : reply.elements) {
      positions.push_back({std::chrono::sys_seconds{seconds{each[0].integer}}, each[1].text,
                           std::chrono::local_seconds{seconds{each[2].integer}}, each[3].text});
    }
  }
  return positions;
}

std::optional<Receipt> record_tick(const Partition& partition, const CronTick& tick,
                                   const job::NewJob* job) {
  PushCall call{scripts::cron_tick, partition.keys};
  call.keys(partition.keys.cron_ticks())
      .add(tick.id, tick.time.time_since_epoch().count(), tick.local_zone,
           tick.wall_clock.time_since_epoch().count(), tick.ruby_key, ruby_name(tick.time));
  if (job != nullptr) call.add_job(*job);
  const redis::Reply rival = partition.database.call(call);
  if (rival.is_nil()) return std::nullopt;
  return receipt_for(job != nullptr ? job->jid : "", rival.text);
}

std::map<std::string, CronZones> read_cron_zones(const Partition& partition) {
  const Time now = redis_now(partition);
  const redis::Reply hash =
      partition.database.call(Command{"HGETALL", partition.keys.cron_ticks()});
  std::map<std::string, CronZones> found;
  for (std::size_t index = 0; index < hash.elements.size(); index += 2) {
    const std::string& field = hash[index].text;
    if (!field.ends_with(state_suffix)) continue;
    const std::vector<job::Member> state = job::split_object(hash[index + 1].text);
    const auto in_force = job::find(state, "zone");
    if (!in_force) continue;
    CronZones& zones = found[field.substr(0, field.size() - state_suffix.size())];
    zones.in_force = job::unescape(*in_force);
    const detail::Argument sightings{job::find(state, "zones").value_or("{}"), 0};
    for (const auto& [zone, seen] : sightings.members()) {
      if (now - from_epoch_seconds(seen.number()) <= zone_lapse) zones.live.push_back(zone);
    }
  }
  return found;
}

}  // namespace interlock::store

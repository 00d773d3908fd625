#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/client.hpp>

#include "job/new_job.hpp"
#include "store/store.hpp"

namespace interlock::store {

/// Names an entry together with its expression, so that a changed schedule has missed nothing.
std::string cron_id(std::string_view name, std::string_view expression);

/// An entry as one server has it.
struct CronSetting {
  std::string id;
  bool enabled = true;
  /// The server's zone, if the entry has none of its own.
  std::string local_zone{};
};

/// Where an entry stands, for all servers.
struct CronPosition {
  /// No tick up to this time is owed.
  std::chrono::sys_seconds last;
  /// For an entry without a zone, that of the servers which fire it.
  std::string zone;
  /// What the clocks showed at its last job, and in which of the servers' zones.
  std::chrono::local_seconds wall_clock;
  std::string wall_zone;
};

/// Call it every few seconds. A new entry starts now, and so does one that a starting server has
/// enabled. After Redis's clock has gone back, an entry goes on from the present.
std::vector<CronPosition> sync_cron(const Partition& partition,
                                    std::span<const CronSetting> settings, bool is_starting);

struct CronTick {
  std::string_view id;
  std::chrono::sys_seconds time;
  /// The server's zone and what its clocks show, if servers elsewhere would find other ticks.
  std::string_view local_zone;
  std::chrono::local_seconds wall_clock;
  /// The key of sidekiq-cron's hash, if it has the entry too.
  std::string_view ruby_key{};
};

/// Records a tick and enqueues its job, if it has one. No value if another server or sidekiq-cron
/// was first, or if servers in another zone fire the entry.
std::optional<Receipt> record_tick(const Partition& partition, const CronTick& tick,
                                   const job::NewJob* job);

/// The zones of the servers that have an entry without one.
struct CronZones {
  /// It is kept while no server runs.
  std::string in_force;
  /// Those in which a server is alive.
  std::vector<std::string> live;
};

/// By the entry's id.
std::map<std::string, CronZones> read_cron_zones(const Partition& partition);

}  // namespace interlock::store

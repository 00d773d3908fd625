#pragma once

// How cron entries are shown, by the commands and by the dashboard.

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <interlock/command.hpp>

#include "store/enqueue/cron_ticks.hpp"
#include "support/spelling.hpp"

namespace interlock::admin {

/// By `store::cron_id`.
using EntryZones = std::map<std::string, store::CronZones>;

/// Asks Redis only if some entry has no zone.
EntryZones read_entry_zones(store::Store& store, const Workers& workers);

/// What only Redis knows of the entries.
struct CronState {
  EntryZones zones{};
  Names disabled_in_ruby{};
};

CronState read_cron_state(store::Store& store, const Workers& workers);

enum class ZoneSource : std::uint8_t {
  entry,
  servers,
  /// No server has had the entry yet.
  this_process,
};

struct ListedEntry {
  /// Such as `Asia/Tokyo (the servers')`.
  std::string describe_zone() const;

  /// Its job has its class's options.
  CronEntry entry;
  std::string zone;
  ZoneSource source = ZoneSource::entry;
  /// Then `entry` is disabled too.
  bool is_disabled_in_ruby = false;
  /// No value if it is disabled, or if the servers' zone is not known here.
  std::optional<std::chrono::sys_seconds> next{};
};

std::vector<ListedEntry> list_cron(const Workers& workers, const CronState& state);

}  // namespace interlock::admin

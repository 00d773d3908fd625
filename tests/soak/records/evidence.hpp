#pragma once

// Everything that the checks go by: the journal, and what the rig has seen from outside.

#include <span>
#include <string>
#include <vector>

#include "soak/records/faults.hpp"

namespace interlock::soak {

struct Life {
  SteadyTime end{};
  bool was_killed = false;
  Totals logged{};
  Totals counted{};
};

/// Every job in Redis, while no server could move one.
struct Census {
  struct Sighting {
    bool operator==(const Sighting&) const = default;

    JobId job = 0;
    std::uint32_t digest = 0;
    bool is_dead = false;
    /// It is in `dead` for having crashed its servers.
    bool was_blamed = false;
  };

  Interval during;
  std::vector<Sighting> jobs;
};

/// One look at a ClickHouse table.
struct RowAudit {
  std::string table;
  std::int64_t rows = 0;
  std::int64_t missing = 0;
  std::int64_t doubled = 0;
  std::int64_t uncommitted = 0;
};

/// A value that a cell's row holds, or that the Topology Service has for a cell.
struct CellValue {
  auto operator<=>(const CellValue&) const = default;

  std::string value;
  std::int64_t bucket = 0;
  std::int64_t cell = 0;
  std::int64_t subject = 0;
};

struct Claims {
  std::vector<CellValue> rows;
  std::vector<CellValue> claimed;
  std::int64_t open_leases = 0;
};

/// Of the one server that is never restarted.
struct Footprint {
  std::int64_t kilobytes = 0;
  std::int64_t descriptors = 0;
};

struct Evidence {
  std::span<const Push> pushes{};
  std::span<const Run> runs{};
  std::span<const Hold> holds{};
  std::span<const Tick> ticks{};
  /// By process.
  std::vector<Life> lives{};
  std::vector<Fault> faults{};
  /// The last is from after the servers had stopped.
  std::vector<Census> censuses{};
  /// From the start of each one's first statement to the end of its last.
  std::vector<Interval> migrations{};
  std::vector<RowAudit> audits{};
  Claims claims{};
  /// At even intervals.
  std::vector<Footprint> footprints{};
  /// What Redis holds at the very end.
  std::vector<std::string> keys{};
};

}  // namespace interlock::soak

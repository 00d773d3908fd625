#pragma once

// How the migrations stand, for `status`, the dashboard and `doctor`.

#include <optional>
#include <string>
#include <vector>

#include <interlock/doctor.hpp>

#include "clickhouse/site.hpp"

namespace interlock::clickhouse {

struct MigrationReport {
  std::vector<MigrationStatus> migrations;
  /// Why writers are parked, and what to do about it.
  std::optional<std::string> pause;
};

MigrationReport migration_report(Site& site);
std::vector<Record> rows_of(const std::vector<MigrationStatus>& migrations);
void check_migrations(Findings& findings, Site& site);

}  // namespace interlock::clickhouse

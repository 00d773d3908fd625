#include "clickhouse/migrate/migration_status.hpp"

#include <map>

#include <fmt/format.h>

#include "clickhouse/migrate/half_applied.hpp"
#include "clickhouse/migrate/other_tools.hpp"
#include "clickhouse/migrate/plan.hpp"
#include "clickhouse/writers_redis.hpp"
#include "support/spelling.hpp"

namespace interlock::clickhouse {
namespace {

MigrationFolder folder_if_any(const Site& site) {
  const bool has_folder = std::filesystem::exists(site.options.migrations);
  return has_folder ? list_migrations(site.options.migrations) : MigrationFolder{};
}

std::vector<MigrationStatus> migration_status(const Site& site, const MigrationFolder& folder,
                                              const History& history,
                                              const std::vector<ForeignHistory>& others) {
  std::map<std::uint64_t, MigrationStatus> found;
  for (const auto& [version, files] : folder) found[version] = {version, files.name, "pending"};
  for (const ForeignHistory& other : others) {
    for (const std::uint64_t version : other.unrecorded(folder, history))
      found[version].state = "foreign";
  }
  for (const auto& [version, standing] : history.standings()) {
    if (standing.state == Standing::State::pending) continue;
    const char* state = folder.contains(version) ? "applied" : "missing";
    if (standing.state == Standing::State::failed) state = "failed";
    if (standing.state == Standing::State::started) {
      state = site.leases.exists(migrator_lease) ? "running" : "unknown";
    }
    found[version] = {version, standing.name, state, standing.at};
  }
  for (const Standing& each : changed_migrations(folder, history))
    found[each.version].state = "changed";
  std::vector<MigrationStatus> migrations;
  migrations.reserve(found.size());
  for (auto& [version, migration] : found) migrations.push_back(std::move(migration));
  return migrations;
}

std::optional<std::string> explain_half_applied(const Site& site, const MigrationFolder& folder,
                                                const History& history) {
  const std::optional<Standing> half = history.half_applied();
  if (!half || site.leases.exists(migrator_lease)) return std::nullopt;
  return fmt::format(
      "{} is half applied: statement {} {}{}. {}", file_name_of(folder, *half),
      half->done.size() + 1,
      half->state == Standing::State::started ? "has an unknown outcome" : "did not run",
      half->error.empty() ? "" : ": " + half->error, ways_forward(*half));
}

}  // namespace

MigrationReport migration_report(Site& site) {
  const MigrationFolder folder = folder_if_any(site);
  const History history{site.clickhouse(), site.topology()};
  const auto others = find_foreign_histories(site.clickhouse(), history.topology());
  MigrationReport report{migration_status(site, folder, history, others),
                         explain_half_applied(site, folder, history)};
  // It is about to say that writers are parked, which has to hold after a loss of Redis too.
  if (report.pause) site.half_applied();
  if (!report.pause) report.pause = site.explain_pause();
  return report;
}

std::vector<Record> rows_of(const std::vector<MigrationStatus>& migrations) {
  std::vector<Record> rows;
  rows.reserve(migrations.size());
  for (const MigrationStatus& each : migrations) {
    rows.push_back({{"version", each.version},
                    {"name", each.name},
                    {"state", each.state},
                    {"since", each.since}});
  }
  return rows;
}

void check_migrations(Findings& findings, Site& site) {
  const std::string subject = "clickhouse migrations";
  const MigrationFolder folder = folder_if_any(site);
  const History history{site.clickhouse(), site.topology()};
  require_writers_redis(site);
  if (!folder.empty()) history.require_shared();
  const auto others = find_foreign_histories(site.clickhouse(), history.topology());
  refuse_foreign_histories(others, folder, history);
  if (const auto half = explain_half_applied(site, folder, history)) {
    return findings.fail(subject, "writers stay parked, because a migration is half applied",
                         *half);
  }
  const std::map<std::string, const char*> remedies{
      {"pending", "Run `interlock clickhouse migrate`."},
      {"failed", "Correct the file, and run `interlock clickhouse migrate`."},
      {"changed", "Restore the file, or run `interlock clickhouse migrate --accept-changed`."},
      {"missing", "Restore the file, or correct clickhouse.migrations."}};
  std::map<std::string, std::vector<std::string>> amiss;
  const std::vector<MigrationStatus> migrations = migration_status(site, folder, history, others);
  for (const MigrationStatus& each : migrations) {
    if (!remedies.contains(each.state)) continue;
    amiss[each.state].push_back(fmt::format("{}_{}", each.version, each.name));
  }
  for (const auto& [state, names] : amiss) {
    findings.warn(subject, state + ": " + first_few(names), remedies.at(state));
  }
  if (amiss.empty()) findings.ok(subject, fmt::format("none of {} is pending", migrations.size()));
}

}  // namespace interlock::clickhouse

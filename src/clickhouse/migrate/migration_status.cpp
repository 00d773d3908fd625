#include "clickhouse/migrate/migration_status.hpp"

#include <map>

#include <fmt/format.h>

#include "clickhouse/migrate/migrator.hpp"

namespace interlock::clickhouse {
namespace {

std::vector<Status::Migration> migration_status(const Site& site, const History& history) {
  const bool has_folder = std::filesystem::exists(site.options.migrations);
  const MigrationFolder folder =
      has_folder ? list_migrations(site.options.migrations) : MigrationFolder{};
  std::map<std::uint64_t, Status::Migration> found;
  for (const auto& [version, files] : folder) found[version] = {version, files.name, "pending"};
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
  std::vector<Status::Migration> migrations;
  migrations.reserve(found.size());
  for (auto& [version, migration] : found) migrations.push_back(std::move(migration));
  return migrations;
}

std::optional<std::string> explain_half_applied(const Site& site, const History& history) {
  const std::optional<Standing> half = history.half_applied();
  if (!half || site.leases.exists(migrator_lease)) return std::nullopt;
  return fmt::format(
      "{} is half applied: statement {} {}{}. {}", file_name_of(*half), half->done.size() + 1,
      half->state == Standing::State::started ? "has an unknown outcome" : "did not run",
      half->error.empty() ? "" : ": " + half->error, ways_forward(*half));
}

}  // namespace

MigrationReport migration_report(Site& site) {
  const History history{site.clickhouse(), site.options.cluster};
  MigrationReport report{migration_status(site, history), explain_half_applied(site, history)};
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

void check_migrations(cli::Findings& findings, Site& site) {
  const std::string subject = "clickhouse migrations";
  const History history{site.clickhouse(), site.options.cluster};
  if (const auto half = explain_half_applied(site, history)) {
    return findings.fail(subject, "writers stay parked, because a migration is half applied",
                         *half);
  }
  const std::map<std::string, const char*> remedies{
      {"pending", "Run `interlock clickhouse migrate`."},
      {"failed", "Correct the file, and run `interlock clickhouse migrate`."},
      {"changed", "Restore the file, or run `interlock clickhouse migrate --accept-changed`."},
      {"missing", "Restore the file, or correct clickhouse.migrations."}};
  std::map<std::string, std::vector<std::string>> amiss;
  const std::vector<Status::Migration> migrations = migration_status(site, history);
  for (const Status::Migration& each : migrations) {
    if (!remedies.contains(each.state)) continue;
    amiss[each.state].push_back(fmt::format("{}_{}", each.version, each.name));
  }
  for (const auto& [state, names] : amiss) {
    findings.warn(subject, state + ": " + cli::first_few(names), remedies.at(state));
  }
  if (amiss.empty()) findings.ok(subject, fmt::format("none of {} is pending", migrations.size()));
}

}  // namespace interlock::clickhouse

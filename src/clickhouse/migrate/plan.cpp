#include "clickhouse/migrate/plan.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

namespace interlock::clickhouse {
namespace {

using State = Standing::State;

/// Settles the statement whose outcome is unknown, by the operator's word.
void apply_assumption(Standing& standing, const Script& script, const MigrateOptions& options) {
  const std::size_t index = standing.done.size();
  if (!options.assume) {
    const bool exists = index < script.statements.size();
    throw Error{fmt::format(
        "it is unknown whether statement {} of {}{} took effect{}. {}", index + 1, script.file_name,
        exists ? fmt::format(" (line {})", script.statements[index].line) : "",
        standing.error.empty() ? "" : ": " + standing.error, ways_forward(standing))};
  }
  if (*options.assume == MigrateOptions::Assumption::applied && index < script.statements.size()) {
    standing.done.push_back(script.statements[index].checksum);
  }
}

Step step_for(Standing standing, const MigrationFiles& files, bool going_up,
              const MigrateOptions& options) {
  const Direction direction = going_up ? Direction::up : Direction::down;
  Script script = Script::read(files.of(direction), direction);
  if (standing.is_settled() || standing.going_up != going_up) {
    standing.done.clear();
  } else if (standing.state == State::started) {
    apply_assumption(standing, script, options);
  }
  for (std::size_t index = 0; index < standing.done.size(); ++index) {
    if (index < script.statements.size() &&
        script.statements[index].checksum == standing.done[index]) {
      continue;
    }
    throw Error{fmt::format(
        "statement {} of {} has already run and has been changed since; restore it, and edit only "
        "from statement {} on",
        index + 1, script.file_name, standing.done.size() + 1)};
  }
  standing.name = files.name;
  standing.going_up = going_up;
  standing.error.clear();
  if (going_up) standing.checksum = script.checksum;
  return {std::move(standing), std::move(script)};
}

const MigrationFiles& files_of(const MigrationFolder& folder, const Standing& standing) {
  if (const auto found = folder.find(standing.version); found != folder.end()) return found->second;
  throw Error{
      fmt::format("{} is in the history and not in the folder", file_name_of(folder, standing))};
}

bool is_full(const std::vector<Step>& steps, std::optional<std::int64_t> most) {
  return most && std::ssize(steps) >= *most;
}

}  // namespace

MigrationRun Step::describe() const {
  MigrationRun run{standing.version, standing.name, {}};
  for (std::size_t index = standing.done.size(); index < script.statements.size(); ++index) {
    run.statements.push_back(script.statements[index].sql);
  }
  return run;
}

std::vector<Step> plan_migration(const MigrationFolder& folder, const History& history,
                                 const MigrateOptions& options) {
  if (options.to) require_version(folder, *options.to);
  if (const auto changed = changed_migrations(folder, history);
      !changed.empty() && !options.accept_changed) {
    throw Error{fmt::format(
        "{} has been changed since it was applied; restore it, or pass --accept-changed to record "
        "it as it is now without running it",
        folder.at(changed[0].version).up.filename().string())};
  }

  std::vector<Step> steps;
  const std::optional<Standing> half = history.half_applied();
  if (half && !half->going_up) {
    throw Error{
        fmt::format("{} is half applied. {}", file_name_of(folder, *half), ways_forward(*half))};
  }
  if (half) steps.push_back(step_for(*half, files_of(folder, *half), true, options));

  std::uint64_t newest = half ? half->version : 0;
  for (const auto& [version, standing] : history.standings()) {
    if (standing.is_applied()) newest = std::max(newest, version);
  }
  for (const auto& [version, files] : folder) {
    if (is_full(steps, options.steps) || (options.to && version > *options.to)) break;
    const Standing standing = history.of(version);
    if (standing.is_applied() || standing.is_half_applied()) continue;
    if (version < newest && !options.out_of_order) {
      throw Error{fmt::format(
          "version {} ({}) is older than {}, which is applied; pass --out-of-order to apply it",
          version, files.name, newest)};
    }
    steps.push_back(step_for(standing, files, true, options));
  }
  return steps;
}

std::vector<Step> plan_rollback(const MigrationFolder& folder, const History& history,
                                const MigrateOptions& options) {
  if (options.to.value_or(0) != 0) require_version(folder, *options.to);
  const std::optional<std::int64_t> most = options.to ? options.steps : options.steps.value_or(1);
  std::vector<Step> steps;
  if (const std::optional<Standing> half = history.half_applied()) {
    if (half->going_up) {
      throw Error{fmt::format("{} is half applied, so its down file does not fit. {}",
                              file_name_of(folder, *half), ways_forward(*half))};
    }
    steps.push_back(step_for(*half, files_of(folder, *half), false, options));
  }
  const auto& standings = history.standings();
  for (auto each = standings.rbegin(); each != standings.rend() && !is_full(steps, most); ++each) {
    const Standing& standing = each->second;
    if (options.to.value_or(0) != 0 && standing.version <= *options.to) break;
    if (!standing.is_applied() || standing.is_half_applied()) continue;
    steps.push_back(step_for(standing, files_of(folder, standing), false, options));
  }
  return steps;
}

std::vector<Standing> changed_migrations(const MigrationFolder& folder, const History& history) {
  std::vector<Standing> changed;
  for (const auto& [version, files] : folder) {
    Standing standing = history.of(version);
    if (standing.state != State::applied || is_unchanged(files.up, standing.checksum)) continue;
    standing.checksum = checksum_of(files.up);
    changed.push_back(std::move(standing));
  }
  return changed;
}

void require_version(const MigrationFolder& folder, std::uint64_t version) {
  if (!folder.contains(version)) throw Error{fmt::format("no migration has version {}", version)};
}

std::string file_name_of(const MigrationFolder& folder, const Standing& standing) {
  const auto found = folder.find(standing.version);
  if (found == folder.end()) return fmt::format("version {} ({})", standing.version, standing.name);
  return found->second.of(standing.going_up ? Direction::up : Direction::down).filename();
}

std::string ways_forward(const Standing& standing) {
  const char* const command = standing.going_up ? "migrate" : "rollback";
  const std::string next =
      standing.state == State::started
          ? fmt::format(
                "Look in ClickHouse, and run `interlock clickhouse {} --assume applied` or "
                "`--assume not-applied`",
                command)
          : fmt::format("Fix the file, and `interlock clickhouse {}` resumes at statement {}",
                        command, standing.done.size() + 1);
  return next +
         "; or undo it by hand and run `interlock clickhouse migrate --abandon`. Until then "
         "writers stay parked";
}

}  // namespace interlock::clickhouse

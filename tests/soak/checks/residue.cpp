// What a long run must not pile up.

#include <algorithm>
#include <regex>

#include <fmt/format.h>

#include "soak/checks/checks.hpp"

namespace interlock::soak {
namespace {

/// Keys that are meant to stay, whose number does not depend on the jobs.
bool is_permanent(const std::string& key) {
  static const std::regex permanent{
      "queues|stat:.*|[jh]\\|.*|interlock:(audit|controls|controls:version|cron|duplicates|shards)|"
      "flipper_features|(drop|run)_sidekiq_jobs_.*|.*_exclusive_lease.*|rebuild_.*|"
      "interlock:clickhouse:(caught_up|has_syncs|redis_id|views)|interlock:(token|marker|rate|"
      "recovered):.*|"
      "gitlab:exclusive_lease:soak:.*"};
  static const std::regex hash_tag{R"(\{[^}]*\}:?)"};
  return std::regex_match(std::regex_replace(key, hash_tag, ""), permanent);
}

std::int64_t median_of_quarter(const std::vector<Footprint>& all, std::size_t quarter,
                               std::int64_t Footprint::* figure) {
  std::vector<Footprint> part{all.begin() + all.size() * (quarter - 1) / 4,
                              all.begin() + all.size() * quarter / 4};
  std::ranges::sort(part, {}, figure);
  return part[part.size() / 2].*figure;
}

}  // namespace

Verdict check_leftovers(const History& history) {
  Verdict verdict{"Nothing is left behind in Redis", "keys"};
  for (const std::string& key : history.evidence.keys) {
    ++verdict.examined;
    if (!is_permanent(key)) verdict.fail(key);
  }
  if (history.evidence.censuses.empty()) return verdict;
  for (const Census::Sighting& sighting : history.evidence.censuses.back().jobs) {
    const bool belongs = sighting.was_blamed ||
                         (sighting.is_dead && history.push_of(sighting.job).kind == Kind::dying);
    if (!belongs) verdict.fail(history.describe(sighting.job));
  }
  return verdict;
}

Verdict check_footprint(const History& history) {
  const std::vector<Footprint>& all = history.evidence.footprints;
  Verdict verdict{"A server's memory stays flat", "samples"};
  if (all.size() < 4) return verdict;
  verdict.examined = std::ssize(all);
  // The first quarter is for warming up.
  const auto compare = [&](const char* unit, std::int64_t Footprint::* figure, int slack) {
    const std::int64_t early = median_of_quarter(all, 2, figure);
    const std::int64_t late = median_of_quarter(all, 4, figure);
    verdict.claim += fmt::format(", {} then {} {}", early, late, unit);
    if (late > early + early / 10 + slack) verdict.fail(fmt::format("it has more {}", unit));
  };
  compare("kB", &Footprint::kilobytes, 4096);
  // Connections are kept to each node that has been a primary.
  compare("descriptors", &Footprint::descriptors, 30);
  return verdict;
}

}  // namespace interlock::soak

// Guarantees 1 to 3.

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "soak/checks/checks.hpp"

namespace interlock::soak {
namespace {

using Answer = Push::Answer;
using enum FaultKind;

/// Null if no run was its last.
const Run* last_run_of(const History& history, JobId job) {
  const auto runs = history.runs_of(job);
  const auto last =
      std::ranges::find_if(runs, [](const Run* run) { return run->exit().has_value(); });
  return last == runs.end() ? nullptr : *last;
}

bool failover_may_lose(const History& history, const Push& push) {
  return push.answer == Answer::unconfirmed && history.had_failover({push.sent, push.answered});
}

/// A dropped job leaves nothing but a line of the log, which a server's death can swallow.
bool may_have_been_dropped_unseen(const History& history, const Push& push) {
  constexpr Duration longest_wait = std::chrono::seconds{2};
  return push.kind == Kind::droppable &&
         history.had_fault({kill}, {push.sent, push.sent + longest_wait});
}

std::set<JobId> blamed_jobs(const Evidence& evidence) {
  std::set<JobId> jobs;
  if (evidence.censuses.empty()) return jobs;
  for (const Census::Sighting& sighting : evidence.censuses.back().jobs) {
    if (sighting.was_blamed) jobs.insert(sighting.job);
  }
  return jobs;
}

/// A job is blamed only after its server has died with it six times.
bool was_rightly_blamed(const History& history, JobId job) {
  return std::ranges::count_if(history.evidence.faults, [&](const Fault& fault) {
           return traits_of(fault.kind).effect == FaultTraits::Effect::repeats &&
                  fault.during.end >= history.push_of(job).sent;
         }) >= 6;
}

/// The relay pushes rows again if any fault comes between its push and its delete.
bool may_be_relayed_twice(const History& history, JobId job) {
  const Push& push = history.push_of(job);
  if (push.kind != Kind::outboxed) return false;
  const auto runs = history.runs_of(job);
  const Interval relaying{push.sent, runs.empty() ? push.sent : runs[0]->begin + settling_time};
  return history.had_fault({kill, freeze, cut, half_open, late_delivery, lost_replies,
                            redis_restart, failover, deposed_primary, postgres_restart, stall},
                           relaying);
}

bool must_be_in(const Census& census, const History& history, JobId job) {
  const Push& push = history.push_of(job);
  if (push.answer != Answer::confirmed || push.answered > census.during.begin) return false;
  if (push.kind == Kind::dying) return true;
  const Run* last = last_run_of(history, job);
  if (push.kind == Kind::outboxed) return false;  // It may still be in PostgreSQL.
  if (push.kind == Kind::droppable && (last == nullptr || push.has_logged(Exit::dropped))) {
    return false;
  }
  return last == nullptr || last->end > census.during.end;
}

}  // namespace

Verdict check_nothing_lost(const History& history) {
  Verdict verdict{"1. Every accepted job ends, and no refused one runs", "jobs"};
  const std::set<JobId> blamed = blamed_jobs(history.evidence);
  for (const JobId job : history.jobs()) {
    const Push& push = history.push_of(job);
    const auto story = [&] { return history.describe(job); };
    ++verdict.examined;
    if (push.answer == Answer::refused || push.answer == Answer::duplicate) {
      if (!history.runs_of(job).empty()) verdict.fail(story());
    } else if (push.has_logged(Exit::dropped)) {
      if (push.kind != Kind::droppable) verdict.fail("dropped: " + story());
    } else if (last_run_of(history, job) != nullptr) {
      continue;
    } else if (blamed.contains(job)) {
      verdict.fail_unless(was_rightly_blamed(history, job), "dead after six deaths of its server",
                          story);
    } else if (push.answer == Answer::unknown) {
      const Interval life{push.sent, SteadyTime::max()};
      verdict.fail_unless(history.runs_of(job).empty() || history.had_failover(life),
                          "never arrived, and the producer got no answer", story);
    } else if (failover_may_lose(history, push)) {
      ++verdict.allowed["unconfirmed, and lost in a failover"];
    } else {
      verdict.fail_unless(may_have_been_dropped_unseen(history, push),
                          "droppable, and gone as a server was killed", story);
    }
  }
  return verdict;
}

Verdict check_one_place(const History& history) {
  Verdict verdict{"1. A job is in exactly one place until it ends", "sightings"};
  for (const Census& census : history.evidence.censuses) {
    std::vector<std::uint8_t> places(history.evidence.pushes.size());
    for (const Census::Sighting& sighting : census.jobs) ++places.at(sighting.job);
    verdict.examined += std::ssize(census.jobs);
    for (const JobId job : history.jobs()) {
      const auto story = [&] {
        return fmt::format("in {} places at {}: {}", places[job], history.describe(census.during),
                           history.describe(job));
      };
      if (places[job] > 1) {
        verdict.fail_unless(may_be_relayed_twice(history, job), "relayed twice", story);
      } else if (places[job] == 0 && must_be_in(census, history, job)) {
        verdict.fail(story());
      }
    }
  }
  return verdict;
}

Verdict check_repeats(const History& history) {
  Verdict verdict{"1. Only a job in flight at a fault runs twice", "runs"};
  for (const JobId job : history.jobs()) {
    const auto runs = history.runs_of(job);
    verdict.examined += std::ssize(runs);
    if (runs.size() < 2) continue;
    // A run that was cut short and handed back is no repeat. Neither is the attempt after a
    // failure, so runs are compared if they are the same attempt or if both ended the job.
    constexpr int endings = 0;
    std::map<int, std::vector<const Run*>> rivals;
    for (const Run* run : runs) {
      if (run->result != Run::Result::interrupted) rivals[run->attempt].push_back(run);
      if (run->exit()) rivals[endings].push_back(run);
    }
    for (const auto& [attempt, group] : rivals) {
      const auto unexcused =
          std::ranges::count_if(group, [&](const Run* run) { return !history.may_repeat(*run); });
      if (unexcused > 1) {
        verdict.fail_unless(may_be_relayed_twice(history, job), "relayed twice",
                            [&] { return history.describe(job); });
        break;
      }
      if (attempt != endings && group.size() > 1) {
        verdict.allowed["repeats of a run in flight"] += std::ssize(group) - 1;
      }
    }
  }
  return verdict;
}

Verdict check_exits_logged(const History& history) {
  Verdict verdict{"2. Every exit is logged", "exits"};
  for (const JobId job : history.jobs()) {
    const Push& push = history.push_of(job);
    if (push.has_logged(Exit::dropped)) ++verdict.examined;
    for (const Run* run : history.runs_of(job)) {
      if (!run->exit()) continue;
      ++verdict.examined;
      if (push.has_logged(*run->exit())) continue;
      verdict.fail_unless(
          history.had_fault({kill}, {run->end, run->end + settling_time}, run->process),
          "in the last moment of a killed server", [&] { return history.describe(job); });
    }
  }
  return verdict;
}

Verdict check_exits_counted(const History& history) {
  Verdict verdict{"2. The metrics count what the log says", "endings"};
  const auto spell = [](const Totals& totals) {
    return fmt::format("{} endings, {} dead, {} discarded, {} dropped, {} deduplicated",
                       totals.endings, totals.dead, totals.discarded, totals.dropped,
                       totals.deduplicated);
  };
  for (const Life& life : history.evidence.lives) {
    if (life.was_killed) continue;
    verdict.examined += life.logged.endings;
    if (life.logged == life.counted) continue;
    verdict.fail(fmt::format("logged {}; counted {}", spell(life.logged), spell(life.counted)));
  }
  return verdict;
}

Verdict check_bytes(const History& history) {
  Verdict verdict{"3. Arguments and unknown fields keep their bytes", "payloads"};
  const auto compare = [&](JobId job, std::uint32_t digest) {
    ++verdict.examined;
    if (digest != history.push_of(job).digest) verdict.fail(history.describe(job));
  };
  for (const JobId job : history.jobs()) {
    // A run that was killed as it began may be half written.
    for (const Run* run : history.runs_of(job)) {
      if (run->result != Run::Result::unfinished) compare(job, run->digest);
    }
  }
  for (const Census& census : history.evidence.censuses) {
    for (const Census::Sighting& sighting : census.jobs) compare(sighting.job, sighting.digest);
  }
  return verdict;
}

}  // namespace interlock::soak

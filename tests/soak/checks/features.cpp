// What scheduling, deduplication, limits and cron promise.

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "soak/checks/checks.hpp"

namespace interlock::soak {
namespace {

using namespace std::chrono_literals;

auto jobs_of(const History& history, Kind kind) {
  return history.jobs() | std::views::filter([&history, kind](JobId job) {
           return history.push_of(job).kind == kind;
         });
}

}  // namespace

Verdict check_schedule(const History& history) {
  Verdict verdict{"No scheduled job runs early", "jobs"};
  for (const JobId job : jobs_of(history, Kind::scheduled)) {
    if (history.runs_of(job).empty()) continue;
    ++verdict.examined;
    const Interval wait{history.push_of(job).sent, history.runs_of(job).front()->begin};
    if (wait.end - wait.begin >= schedule_delay - 1ms) continue;
    verdict.fail_unless(history.had_fault({FaultKind::clock_skew}, wait), "a clock was wrong",
                        [&] { return history.describe(job); });
  }
  return verdict;
}

Verdict check_deduplication(const History& history) {
  Verdict verdict{"A job that is turned away has an equal one start after it", "duplicates"};
  std::map<JobId, SteadyTime> last_start;
  for (const JobId job : jobs_of(history, Kind::unique)) {
    SteadyTime& last = last_start[job / unique_group_size];
    for (const Run* run : history.runs_of(job)) last = std::max(last, run->begin);
  }
  for (const JobId job : jobs_of(history, Kind::unique)) {
    const Push& push = history.push_of(job);
    if (push.answer != Push::Answer::duplicate) continue;
    ++verdict.examined;
    if (last_start[job / unique_group_size] >= push.sent) continue;
    verdict.fail_unless(history.had_failover({push.sent, push.answered}),
                        "its equal was lost in a failover", [&] { return history.describe(job); });
  }
  return verdict;
}

Verdict check_limit(const History& history) {
  Verdict verdict{"A concurrency limit is never passed", "runs"};
  std::vector<const Run*> runs;
  for (const JobId job : jobs_of(history, Kind::limited)) {
    std::ranges::copy(history.runs_of(job), std::back_inserter(runs));
  }
  std::ranges::sort(runs, {}, &Run::begin);
  std::vector<const Run*> running;
  for (const Run* run : runs) {
    ++verdict.examined;
    std::erase_if(running, [&](const Run* old) { return history.span_of(*old).end <= run->begin; });
    running.push_back(run);
    if (std::ssize(running) <= concurrency_limit) continue;
    const auto entitled =
        std::ranges::count_if(running, [&](const Run* each) { return !history.may_repeat(*each); });
    verdict.fail_unless(entitled <= concurrency_limit, "beside a run in flight at a fault",
                        [&] { return history.describe(run->job); });
  }
  return verdict;
}

Verdict check_cron(const History& history) {
  Verdict verdict{"Cron enqueues one job for a tick", "ticks"};
  std::map<std::int64_t, const Tick*> first;
  for (const Tick& tick : history.evidence.ticks) {
    if (tick.at == SteadyTime{}) continue;
    const Tick* earlier = first.try_emplace(tick.second, &tick).first->second;
    if (earlier->jid_digest == tick.jid_digest) continue;
    const Interval both{earlier->at, tick.at};
    verdict.fail_unless(history.had_failover(both), "undone by a failover",
                        [&] { return "two jobs ran at " + history.describe(both); });
  }
  verdict.examined = std::ssize(first);
  return verdict;
}

}  // namespace interlock::soak

// Setting up, watching and winding down. faults.cpp has the faults.

#include "soak/rig/rig.hpp"

#include <algorithm>
#include <csignal>

#include <fmt/format.h>

#include "soak/rig/await.hpp"
#include "support/redis_topologies.hpp"

namespace interlock::soak {

using namespace std::chrono_literals;

constexpr Duration shortest_hiccup = 150ms;

Rig::Rig(const Plan& plan)
    : journal_{Journal::create()},
      redis_{start_redis(plan.topology)},
      addresses_{.redis = redis_->url(),
                 .lease_redis = lease_redis_.url() + "?timeout=" + format_duration(redis_timeout),
                 .database = postgres_.url(),
                 .clickhouse = clickhouse_.url(),
                 .topology = cells_.topology()},
      operator_{addresses_, plan.seed} {
  journal_.seed = plan.seed;
  journal_.jobs_per_second = plan.jobs_per_second / plan.servers;
  cells_.begin(addresses_, plan.seed);
  for (int count = 0; count < plan.servers; ++count) {
    posts_.emplace_back(plan.folder, journal_, addresses_, evidence_.lives);
  }
  last_watch_ = steady_now();
  watchmen_.emplace_back("watchman", [this] { return watch(); });
  for (const std::uint16_t port : redis_->ports()) {
    watchmen_.emplace_back("pinger", [this, port] { return ping(port); });
  }
  await_recovery({});
  analytics_.begin();
}

// If the machine did not run this thread in time, it may not have run the servers either.
Duration Rig::watch() {
  const SteadyTime now = steady_now();
  const Interval gap{std::exchange(last_watch_, now), now};
  const std::lock_guard lock{mutex_};
  if (gap.end - gap.begin > shortest_hiccup) {
    const bool is_long = gap.end - gap.begin > heartbeat_timeout / 2;
    evidence_.faults.push_back({is_long ? FaultKind::stall : FaultKind::hiccup, {}, gap, now});
  }
  if (now >= next_footprint_ && !journal_.load_has_ended) {
    evidence_.footprints.push_back(posts_.front().footprint());
    next_footprint_ = now + 500ms;
  }
  return 20ms;
}

// A node that waits for a busy disk keeps outcomes from being stored, as an outage does.
Duration Rig::ping(std::uint16_t port) {
  const SteadyTime asked = steady_now();
  try {
    test::ask(port, redis::Command{"PING"});
  } catch (const Error&) {
    // ignored: it is away for a fault, which has a record of its own.
  }
  if (const SteadyTime now = steady_now(); now - asked > shortest_hiccup) {
    const std::lock_guard lock{mutex_};
    evidence_.faults.push_back({FaultKind::hiccup, {}, {asked, now}, now});
  }
  return 80ms;
}

void Rig::await_recovery(const std::vector<Fault>& faults) {
  const SteadyTime healed = steady_now();
  for (Post& post : posts_) {
    await(fmt::format("server {} takes jobs from every queue", post.process()),
          [&] { return post.has_worked_since(healed); });
  }
  const std::lock_guard lock{mutex_};
  for (const Fault& fault : faults) evidence_.faults.emplace_back(fault).recovered = steady_now();
}

void Rig::take_census() {
  Census census{.during = {steady_now()}, .jobs = {}};
  for (const Post& post : posts_) post.signal(SIGSTOP);
  // Requests that were on their way still arrive, so it counts until nothing moves.
  census.jobs = operator_.list_jobs();
  await("the jobs keep still", [&] {
    std::this_thread::sleep_for(20ms);
    return std::exchange(census.jobs, operator_.list_jobs()) == census.jobs;
  });
  census.during.end = steady_now();
  for (const Post& post : posts_) post.signal(SIGCONT);

  const bool is_long = census.during.end - census.during.begin > heartbeat_timeout / 2;
  await_recovery({{is_long ? FaultKind::stall : FaultKind::hiccup, {}, census.during}});
  evidence_.censuses.push_back(std::move(census));
}

const Evidence& Rig::finish() {
  journal_.load_has_ended = true;
  cells_.end_load();
  operator_.let_go();
  analytics_.finish(evidence_);
  evidence_.claims = cells_.await_convergence();

  // Jobs that are still there after this are for the checks to name.
  postgres::Connection database{addresses_.database};
  int quiet_looks = 0;
  std::ignore = test::eventually([&] {
    const bool is_quiet = database.query("SELECT FROM interlock_outbox LIMIT 1").empty() &&
                          std::ranges::all_of(operator_.list_jobs(), &Census::Sighting::is_dead);
    quiet_looks = is_quiet ? quiet_looks + 1 : 0;
    return quiet_looks == 10;
  });
  for (Post& post : posts_) post.end(SIGTERM);
  watchmen_.clear();

  evidence_.censuses.push_back({{steady_now(), steady_now()}, operator_.list_jobs()});
  evidence_.keys = operator_.sweep();
  evidence_.pushes = journal_.pushes.all();
  evidence_.runs = journal_.runs.all();
  evidence_.holds = journal_.holds.all();
  evidence_.ticks = journal_.ticks.all();
  return evidence_;
}

std::string Rig::summary() const {
  return fmt::format("{} server processes, {} changes of lease phase, {} rebuilds, {} censuses",
                     evidence_.lives.size(), operator_.phase_changes(), analytics_.rebuilds(),
                     evidence_.censuses.size());
}

}  // namespace interlock::soak

#include "admin/fleet.hpp"

#include <algorithm>

#include "admin/jobs.hpp"
#include "store/clock.hpp"
#include "store/inflight/owners.hpp"
#include "store/shards.hpp"
#include "support/spelling.hpp"
#include "support/time.hpp"

namespace interlock::admin {
namespace {

std::int64_t count_duplicates(Store& store) {
  const auto read = [](const store::Keyspace& keys) {
    return redis::Command{"GET", keys.duplicate_count()};
  };
  double total = 0;
  for (const redis::Reply& count : store::ask_each(store::partitions_of(store), read)) {
    total += count.number();
  }
  return static_cast<std::int64_t>(total);
}

}  // namespace

Stats read_stats(Store& store) {
  const auto counter = [&](const std::string& key) {
    return static_cast<std::int64_t>(store.database.call(redis::Command{"GET", key}).number());
  };
  const auto size = [&](JobSet set) { return count_jobs(store, {set}); };
  Stats stats{.processed = counter(store.home().keys.statistic("processed")),
              .failed = counter(store.home().keys.statistic("failed")),
              .duplicates = count_duplicates(store),
              .enqueued = size(JobSet::queue),
              .scheduled = size(JobSet::schedule),
              .retries = size(JobSet::retry),
              .dead = size(JobSet::dead),
              .parked = size(JobSet::parked)};
  for (const FleetMember& member : read_fleet(store)) {
    if (!member.alive) continue;
    ++stats.processes;
    stats.busy += member.status.busy;
  }
  return stats;
}

std::vector<QueueSummary> summarize_queues(Store& store) {
  std::map<std::string, QueueSummary> by_name;
  for (const std::string& name : store::queue_names(store)) by_name[name];
  for (const FleetMember& member : read_fleet(store)) {
    if (!member.takes_jobs()) continue;
    for (const QueueOption& queue : member.info.queues) {
      ++(member.is_ruby() ? by_name[queue.name].ruby_processes : by_name[queue.name].servers);
    }
  }
  for (const store::Control& control : store::read_controls(store)) {
    if (control.kind == store::Control::Kind::pause_queue) by_name[control.target].paused = true;
  }
  for_each_list(store, {JobSet::parked}, [&](const JobList& parked_queue) {
    by_name[parked_queue.queue].parked += parked_queue.length;
    return true;
  });

  std::vector<std::string> names;
  names.reserve(by_name.size());
  for (const auto& [name, summary] : by_name) names.push_back(name);
  std::vector<QueueSummary> queues;
  for (store::QueueState& state : store::read_queues(store, names)) {
    queues.push_back(by_name[state.name]);
    queues.back().state = std::move(state);
  }
  return queues;
}

bool FleetMember::runs(std::string_view class_name) const {
  return std::ranges::find(info.workers, class_name) != info.workers.end();
}

std::vector<FleetMember> read_fleet(Store& store) {
  const std::vector<std::string> overdue = store::overdue_owners(store.home());
  const Time now = store::redis_now(store.home());
  std::vector<FleetMember> fleet;
  for (store::Process& process : store::read_processes(store)) {
    const bool alive = process.info.interlock_version
                           ? std::ranges::find(overdue, process.info.identity) == overdue.end()
                           : process.seems_alive(now);
    fleet.push_back({std::move(process), alive});
  }
  return fleet;
}

void shard_queue(Store& store, const Author& author, const std::string& queue, int shards) {
  store::set_shards(store, queue, shards);
  store::record_change(store, author.entry("queues shard", queue, count_of(shards, "shard")));
}

void order_process(Store& store, const Author& author, const std::string& identity,
                   ProcessOrder order) {
  const bool quiet = order == ProcessOrder::quiet;
  store::send_signal(store, identity, quiet ? "TSTP" : "TERM");
  store::record_change(store, author.entry(quiet ? "processes quiet" : "processes stop", identity));
}

}  // namespace interlock::admin

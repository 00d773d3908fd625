#include "admin/records.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <interlock/cli.hpp>

#include "flags/flag_store.hpp"
#include "lease/service.hpp"
#include "store/placement.hpp"
#include "support/time.hpp"

namespace interlock::admin {
namespace {

using lease::Marker;
using lease::Phase;

/// As Flipper names them.
std::string_view state_of(const flags::Flag& flag) {
  if (flag.boolean || flag.percentage_of_time >= 100) return "on";
  const bool closed = flag.actors.empty() && flag.ruby_only_gates.empty() &&
                      flag.percentage_of_actors <= 0 && flag.percentage_of_time <= 0;
  return closed ? "off" : "conditional";
}

Value describe(Phase phase) {
  const char* meaning = phase == Phase::old_store     ? "the old store"
                        : phase == Phase::both_stores ? "both stores"
                                                      : "the new store";
  const int number = static_cast<int>(phase);
  return Value{number}.shown_as(fmt::format("{} (leases go to {})", number, meaning));
}

const char* describe(Marker marker) {
  if (marker == Marker::none) return "none";
  if (marker == Marker::moving) return "moving";
  return marker == Marker::draining ? "draining" : "retired";
}

/// A store that is down must not hide the other one, or the phase.
void add_store(Record& record, const std::string& name, lease::RedisStore& store) {
  record.emplace_back(name + "_store", store.database().describe());
  try {
    record.emplace_back(name + "_leases", store.keys().size());
  } catch (const Error& cause) {
    record.emplace_back(name + "_leases", Value{}.shown_as(cause.what()));
  }
}

}  // namespace

Record stats_record(store::Store& store) {
  return stats_record(read_stats(store));
}

Record stats_record(const Stats& stats) {
  return {
      {"processed", stats.processed}, {"failed", stats.failed}, {"duplicates", stats.duplicates},
      {"enqueued", stats.enqueued},   {"busy", stats.busy},     {"scheduled", stats.scheduled},
      {"retries", stats.retries},     {"parked", stats.parked}, {"dead", stats.dead},
      {"processes", stats.processes}};
}

std::vector<Record> queue_rows(store::Store& store) {
  std::vector<Record> rows;
  for (const QueueSummary& queue : summarize_queues(store)) {
    rows.push_back({{"name", queue.state.name},
                    {"size", queue.state.size},
                    {"latency_s", queue.state.latency},
                    {"parked", queue.parked},
                    {"paused", Value{queue.paused}.shown_as(queue.paused ? "yes" : "no")},
                    {"servers", queue.servers},
                    {"ruby_processes", queue.ruby_processes}});
    if (store::has_shards(store)) rows.back().emplace_back("shards", queue.state.shards);
  }
  return rows;
}

std::vector<Record> process_rows(store::Store& store) {
  std::vector<Record> rows;
  for (const FleetMember& member : read_fleet(store)) {
    const store::ProcessInfo& info = member.info;
    std::vector<std::string> queues;
    queues.reserve(info.queues.size());
    for (const QueueOption& queue : info.queues) queues.push_back(queue.name);
    const std::int64_t rss = member.status.rss_kilobytes;
    rows.push_back({{"identity", info.identity},
                    {"kind", member.is_ruby() ? "ruby" : "interlock"},
                    {"state", member.takes_jobs() ? "running"
                              : member.alive      ? "quiet"
                                                  : "silent"},
                    {"busy", member.status.busy},
                    {"concurrency", info.concurrency},
                    {"queues", queues},
                    {"rss", Value{rss * 1024}.shown_as(fmt::format("{} MiB", rss / 1024))},
                    {"started_at", info.started_at},
                    {"tag", info.tag},
                    {"labels", info.labels}});
  }
  return rows;
}

std::vector<Record> audit_rows(store::Store& store, std::int64_t most) {
  std::vector<Record> rows;
  for (const store::AuditEntry& entry : store::read_audit(store, most)) {
    rows.push_back({{"time", entry.time},
                    {"by", entry.by},
                    {"action", entry.action},
                    {"target", entry.target},
                    {"details", entry.details},
                    {"reason", entry.reason}});
  }
  return rows;
}

Record flag_record(const flags::Flag& flag) {
  const auto percentage = [](double value) {
    return Value{value}.shown_as(value > 0 ? fmt::format("{}%", value) : "");
  };
  const auto list = [](const auto& names) {
    return std::vector<std::string>{names.begin(), names.end()};
  };
  return {{"name", flag.name},
          {"state", state_of(flag)},
          {"percentage_of_actors", percentage(flag.percentage_of_actors)},
          {"percentage_of_time", percentage(flag.percentage_of_time)},
          {"actors", list(flag.actors)},
          {"ruby_only_gates", list(flag.ruby_only_gates)}};
}

std::vector<Record> flag_rows(store::Store& store) {
  std::vector<Record> rows;
  for (const auto& [name, flag] : store::read_flags(store)) {
    rows.push_back(flag_record(flag));
  }
  return rows;
}

std::vector<Record> lease_rows(const Leases& leases) {
  std::vector<Record> rows;
  for (const LeaseInfo& lease : leases.list()) {
    std::optional<Duration> age;
    if (lease.obtained_at)
      age = std::max<Duration>(wall_now() - *lease.obtained_at, Duration::zero());
    rows.push_back({{"key", lease.key},
                    {"holder", lease.uuid},
                    {"age_s", age},
                    {"remaining_s", lease.remaining}});
  }
  return rows;
}

Record lease_phase_record(lease::Service& service) {
  Record record;
  if (service.protocol().is_retired()) {
    record = {{"phase", describe(Phase::new_store)}, {"marker", describe(Marker::retired)}};
  } else {
    flags::FlagStore flags{service.old_store().database()};
    const auto [marker, remaining] = service.old_store().marker();
    record = {{"phase", describe(lease::read_phase(flags))},
              {"marker", describe(marker)},
              {"marker_remaining_s", marker == Marker::moving ? Value{remaining} : Value{}}};
    add_store(record, "old", service.old_store());
  }
  if (service.new_store() != nullptr) {
    add_store(record, "new", *service.new_store());
  } else {
    record.emplace_back("new_store", Value{}.shown_as("none: LEASE_REDIS_URL is not set"));
  }
  return record;
}

Diagnosis diagnose(store::Store& store, Invocation& invocation, const std::string& class_name,
                   std::int64_t most_jobs) {
  Diagnosis found = diagnose(store, class_name, invocation.options_for(class_name), most_jobs);
  std::ranges::move(module_obstacles(invocation, class_name), std::back_inserter(found.obstacles));
  return found;
}

std::vector<Obstacle> module_obstacles(Invocation& invocation, const std::string& class_name) {
  const WorkerOptions* options = invocation.options_for(class_name);
  std::vector<Obstacle> obstacles;
  for (const Extension& extension : invocation.extensions()) {
    if (!extension.obstacles) continue;
    for (std::string& effect : extension.obstacles(invocation, options)) {
      obstacles.push_back({"module", std::move(effect)});
    }
  }
  return obstacles;
}

Record obstacle_record(const Obstacle& obstacle) {
  return {{"kind", obstacle.kind},     {"effect", obstacle.effect}, {"by", obstacle.by},
          {"reason", obstacle.reason}, {"since", obstacle.since},   {"until", obstacle.until}};
}

Record waiting_record(const Waiting& waiting) {
  return {{"enqueued", waiting.enqueued}, {"parked", waiting.parked},
          {"deferred", waiting.deferred}, {"scheduled", waiting.scheduled},
          {"retrying", waiting.retries},  {"busy", waiting.busy}};
}

}  // namespace interlock::admin

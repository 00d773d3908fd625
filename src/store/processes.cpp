#include "store/processes.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <nlohmann/json.hpp>

#include "store/dump.hpp"
#include "store/inspect/page_size.hpp"
#include "store/queue_weights.hpp"
#include "store/scripts.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using nlohmann::json;
using redis::Command;

/// Null, and any other type, reads as the default: Ruby writes `null` for a missing tag.
template <class T>
T member(const json& object, const char* name) {
  try {
    return object.at(name).get<T>();
  } catch (const json::exception&) {
    return {};
  }
}

bool cancels_iterable_jobs(const std::string& sidekiq_version) {
  return ::strverscmp(sidekiq_version.c_str(), "7.3.3") >= 0;
}

ProcessInfo info_from(const std::string& identity, const json& info) {
  ProcessInfo process{
      .identity = identity,
      .hostname = member<std::string>(info, "hostname"),
      .pid = member<std::int64_t>(info, "pid"),
      .started_at = from_epoch_seconds(member<double>(info, "started_at")),
      .tag = member<std::string>(info, "tag"),
      .labels = member<std::vector<std::string>>(info, "labels"),
      .concurrency = member<int>(info, "concurrency"),
      .workers = member<std::vector<std::string>>(info, "workers"),
  };
  if (info.contains("interlock"))
    process.interlock_version = member<std::string>(info, "interlock");
  process.obeys_cancels = process.interlock_version
                              ? member<bool>(info, "obeys_cancels")
                              : cancels_iterable_jobs(member<std::string>(info, "version"));
  std::map<std::string, int> weights;
  for (auto& capsule : member<std::vector<std::map<std::string, int>>>(info, "weights")) {
    weights.merge(capsule);
  }
  for (const std::string& name : member<std::vector<std::string>>(info, "queues")) {
    const int weight = weights[name];
    process.queues.push_back({name, weight > 0 ? std::optional{weight} : std::nullopt});
  }
  return process;
}

std::string strategies_json(const std::vector<ActiveStrategy>& strategies) {
  json object = json::object();
  for (const auto& [name, classes] : strategies) object[name] = classes;
  return dump(object);
}

std::vector<ActiveStrategy> strategies_from(const std::string& text) {
  const json object = json::parse(text, nullptr, false);
  std::vector<ActiveStrategy> strategies;
  if (!object.is_object()) return strategies;
  for (const auto& entry : object.items()) {
    strategies.push_back(
        {entry.key(), member<std::vector<std::string>>(object, entry.key().c_str())});
  }
  return strategies;
}

std::string problems_json(const std::vector<Problem>& problems) {
  json array = json::array();
  for (const auto& [text, stops_work] : problems) {
    array.push_back({{"text", text}, {"stops_work", stops_work}});
  }
  return dump(array);
}

std::vector<Problem> problems_from(const std::string& text) {
  const json array = json::parse(text, nullptr, false);
  std::vector<Problem> problems;
  if (!array.is_array()) return problems;
  for (const json& each : array) {
    problems.push_back({member<std::string>(each, "text"), member<bool>(each, "stops_work")});
  }
  return problems;
}

std::vector<Process> read_processes_except(Store& store, const std::vector<std::string>& skipped) {
  redis::Reply identities = store.database.call(Command{"SMEMBERS", store.home().keys.processes()});
  std::erase_if(identities.elements, [&](const redis::Reply& identity) {
    return std::ranges::find(skipped, identity.text) != skipped.end();
  });
  std::ranges::sort(identities.elements, {}, &redis::Reply::text);
  std::vector<Command> reads;
  reads.reserve(identities.elements.size());
  for (const redis::Reply& identity : identities.elements) {
    reads.emplace_back("HMGET", store.home().keys.process(identity.text), "info", "beat", "busy",
                       "quiet", "rss", "rtt_us", "concurrency", "controls_version",
                       "active_strategies", "problems");
  }
  std::vector<Process> processes;
  for (std::size_t index = 0; const redis::Reply& hash : store.database.call(reads)) {
    const std::string& identity = identities[index++].text;
    const json info = json::parse(hash[0].text, nullptr, false);
    if (!info.is_object()) continue;
    Process& process = processes.emplace_back(
        Process{info_from(identity, info),
                {.beat = from_epoch_seconds(hash[1].number()),
                 .busy = static_cast<int>(hash[2].number()),
                 .quiet = hash[3].text == "true",
                 .rss_kilobytes = static_cast<std::int64_t>(hash[4].number()),
                 .round_trip = from_seconds(hash[5].number() / 1e6),
                 .controls_version = static_cast<std::int64_t>(hash[7].number()),
                 .active_strategies = strategies_from(hash[8].text),
                 .problems = problems_from(hash[9].text)}});
    if (!hash[6].is_nil()) process.info.concurrency = static_cast<int>(hash[6].number());
  }
  return processes;
}

}  // namespace

bool ProcessInfo::serves(std::string_view queue) const {
  return std::ranges::find(queues, queue, &QueueOption::name) != queues.end();
}

bool Process::seems_alive(Time now) const {
  return now - status.beat < std::chrono::seconds{45};
}

// Versions of Sidekiq look for the queues in different places, so all of them are written.
std::string to_json(const ProcessInfo& info) {
  const std::vector<int> effective = weights_of(info.queues);
  const bool weighted = !effective.empty();
  json names = json::array();
  json weights = json::object();
  for (const QueueOption& queue : info.queues) {
    weights[queue.name] = weighted ? effective[names.size()] : 0;
    names.push_back(queue.name);
  }
  const json capsule = {{"concurrency", info.concurrency},
                        {"mode", weighted ? "weighted" : "strict"},
                        {"weights", weights}};
  return dump({{"hostname", info.hostname},
               {"started_at", to_seconds(info.started_at.time_since_epoch())},
               {"pid", info.pid},
               {"tag", info.tag},
               {"concurrency", info.concurrency},
               {"queues", names},
               {"weights", json::array({weights})},
               {"capsules", {{"default", capsule}}},
               {"labels", info.labels},
               {"identity", info.identity},
               {"version", "Interlock " + info.interlock_version.value_or("")},
               {"embedded", false},
               {"interlock", info.interlock_version.value_or("")},
               {"obeys_cancels", info.obeys_cancels},
               {"workers", info.workers}});
}

BeatAnswer beat(Store& store, const Beat& beat) {
  const Keyspace& keys = store.home().keys;
  const ProcessStatus& status = beat.status;
  const std::string today = iso8601(status.beat).substr(0, 10);
  Command call{scripts::beat};
  Renewal::add_keys(call, keys, beat.identity);
  call.keys(keys.processes(), keys.process(beat.identity), keys.work(beat.identity),
            keys.workers(beat.identity), keys.signals(beat.identity));
  for (const std::string_view name : {"processed", "failed"}) {
    call.keys(keys.statistic(name), keys.daily_statistic(name, today));
  }
  call.add(beat.identity, to_milliseconds(beat.timeout), beat.handled_signals.size());
  for (const std::string& signal : beat.handled_signals) call.add(signal);
  call.add(beat.total.processed, beat.counted.processed, beat.total.failed, beat.counted.failed);
  const auto add_counted = [&](const auto&... words) { call.add(sizeof...(words), words...); };
  add_counted("info", beat.info_json, "beat", epoch_seconds(status.beat), "busy", status.busy,
              "concurrency", beat.concurrency, "quiet", status.quiet ? "true" : "false", "rss",
              status.rss_kilobytes, "rtt_us", status.round_trip / std::chrono::microseconds{1},
              "controls_version", status.controls_version, "active_strategies",
              strategies_json(status.active_strategies), "problems",
              problems_json(status.problems));
  for (const RunningJob& job : beat.running) {
    const std::int64_t run_at = job.started_at.time_since_epoch() / std::chrono::seconds{1};
    call.add(job.thread,
             dump({{"queue", job.queue}, {"payload", job.payload}, {"run_at", run_at}}));
  }

  const redis::Reply reply = store.database.call(call);
  BeatAnswer answer{Renewal::from(reply[0]), {}};
  for (const redis::Reply& signal : reply[1].elements) {
    answer.signals.insert(answer.signals.begin(), signal.text);
  }
  return answer;
}

std::vector<Process> read_processes(Store& store) {
  return read_processes_except(store, {});
}

std::vector<Process> read_live_processes(Store& store, Time now) {
  std::vector<Process> processes = read_processes_except(store, overdue_owners(store.home()));
  std::erase_if(processes, [now](const Process& process) {
    return !process.info.interlock_version && !process.seems_alive(now);
  });
  return processes;
}

std::vector<Process> read_ruby_processes(Store& store, Time now) {
  std::vector<Process> processes = read_processes_except(store, all_owners(store.home()));
  std::erase_if(processes, [now](const Process& process) {
    return process.info.interlock_version || !process.seems_alive(now);
  });
  return processes;
}

bool for_each_running_job(Store& store, std::string_view identity,
                          const std::function<bool(RunningJob)>& visit) {
  const Keyspace& keys = store.home().keys;
  Command read{scripts::read_work};
  read.keys(keys.work(identity), keys.workers(identity)).add(PageSize::most_shared_bytes);
  redis::Reply hash = store.database.call(read);
  for (redis::Reply& entry : hash[1].elements) {
    const std::string& thread = entry[0].text;
    const redis::Reply text = entry[1].is_nil()
                                  ? store.database.call(Command{"HGET", hash[0].text, thread})
                                  : std::move(entry[1]);
    if (text.is_nil()) continue;
    const json work = json::parse(text.text, nullptr, false);
    if (!visit({thread, member<std::string>(work, "queue"), member<std::string>(work, "payload"),
                from_epoch_seconds(member<double>(work, "run_at"))})) {
      return false;
    }
  }
  return true;
}

void send_signal(Store& store, std::string_view identity, std::string_view signal) {
  store.database.call(
      Command{scripts::signal}.keys(store.home().keys.signals(identity)).add(signal));
}

}  // namespace interlock::store

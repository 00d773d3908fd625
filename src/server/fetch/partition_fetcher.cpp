#include "server/fetch/partition_fetcher.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "server/observe/job_metrics.hpp"
#include "store/enqueue/sorted_sets.hpp"
#include "support/allocator.hpp"
#include "support/random.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;
using store::QueueWatcher;

constexpr Duration poll_interval = 50ms;
constexpr Duration audit_interval = 5s;

/// Hundreds of fetchers must not all be due at once.
SteadyTime first_audit(const PartitionState& partition) {
  const double share = partition.is_home() ? 1 : 1 + random_fraction();
  return steady_now() + from_seconds(share * to_seconds(audit_interval));
}

}  // namespace

PartitionFetcher::PartitionFetcher(const Parts& parts, PartitionState& from,
                                   redis::Database& database)
    : partition{from},
      parts_{parts},
      partition_{database, from.keys},
      next_audit_{first_audit(from)},
      fetching_{"fetch and acknowledge jobs", parts.monitor.health},
      storing_{"store failed and postponed jobs", parts.monitor.health} {}

void PartitionFetcher::serve(const ServerState& server, RoundTrip* trip,
                             const std::stop_token& stop) {
  if (is_outdated(server)) follow(server);
  if (trip != nullptr) exchange(*trip, stop);
  answer_watchers();
  audit();
  if (trip == nullptr && wants_to_arm(server) && steady_now() >= next_arming_) arm_watchers();
}

SteadyTime PartitionFetcher::due(const ServerState& server) const {
  const bool has_new_queues = server.queues != followed_.queues;
  if (has_new_queues || (!watchers_.empty() && is_outdated(server))) return {};
  return wants_to_arm(server) ? std::min(next_arming_, next_audit_) : next_audit_;
}

void PartitionFetcher::add_descriptors(std::vector<pollfd>& descriptors) const {
  for (const QueueWatcher& watcher : watchers_) {
    if (watcher.is_armed()) descriptors.push_back({watcher.descriptor(), POLLIN, 0});
  }
}

// After a lost heartbeat, a watcher may well be waiting at a primary that is no more.
bool PartitionFetcher::is_outdated(const ServerState& server) const {
  return server.queues != followed_.queues || server.epoch != followed_.epoch ||
         server.quiet != followed_.quiet;
}

bool PartitionFetcher::wants_to_arm(const ServerState& server) const {
  return partition.should_watch(server.has_room) &&
         !std::ranges::all_of(watchers_, &QueueWatcher::is_armed);
}

void PartitionFetcher::follow(const ServerState& server) {
  // One may have answered just now.
  if (std::ranges::any_of(watchers_, &QueueWatcher::is_armed)) next_audit_ = steady_now();
  followed_ = server;
  watchers_.clear();
  auto [here, watched] = partition.queues_among(*server.queues);
  queues_ = std::move(here);
  for (const QueueOption& queue : std::span{queues_}.first(server.quiet ? 0 : watched)) {
    watchers_.emplace_back(partition_, queue.name);
  }
}

void PartitionFetcher::exchange(RoundTrip& trip, const std::stop_token& stop) {
  store::Exchange exchange{partition_, parts_.identity, last_list_};
  exchange.ack(trip.acks.acks());
  exchange.free_keys(trip.keys);
  exchange.ask_for_grants(trip.grants);
  exchange.admit(trip.admissions);
  exchange.fetch(queues_, trip.fetch, newest_seen_);

  const SteadyTime start = steady_now();
  std::optional<store::Exchange::Answer> answer = send_until_answered(exchange, stop);
  if (!answer) return;
  const Duration round_trip = steady_now() - start;
  partition.round_trip = std::min<Duration>(round_trip, 2 * partition.round_trip.load() + 500us);

  if (trip.fetch > 0) {
    std::size_t fetched = 0;
    for (const store::InFlightList& list : answer->lists) {
      fetched += list.payloads.size();
      newest_seen_ = list.number;
      note_arrival(list);
    }
    // If that is wrong, a watcher answers as soon as it is armed.
    partition.has_jobs = fetched == trip.fetch || answer->was_cut_short ||
                         (fetched > 0 && queues_.size() > watchers_.size());
  }
  for (const store::ParkedQueueAnswer& parked : answer->parked_queues) {
    if (parked.taken) note_arrival(*parked.taken);
  }
  if (answer->unacked) {
    storing_.failed(*answer->unacked + "; they stay in flight meanwhile");
  } else {
    dead_has_grown_ = dead_has_grown_ || trip.acks.buries();
  }
  note_restored(answer->restored);
  for (const store::WrongType& key : answer->wrong_types) {
    const auto [activity, cause] = activity_and_cause(key);
    parts_.monitor.health.report_for(10s, activity, cause);
  }
  const std::optional<std::int64_t> unseen_list = answer->unseen_list;
  const std::optional<std::string> refusal =
      answer->unregistered ? "Redis has forgotten this process" : answer->refusal;
  if (answer->unregistered) parts_.on_unregistered();
  if (answer->unregistered && trip.fetch > 0) partition.has_jobs = true;
  if (!parts_.core.lock()->planner.apply(trip, std::move(*answer), round_trip))
    storing_.succeeded();
  if (unseen_list) catch_up_with(*unseen_list);

  if (refusal) {
    sleep_unless_stopped(stop, fetching_.failed(*refusal));
  } else {
    fetching_.succeeded();
  }
}

std::optional<store::Exchange::Answer> PartitionFetcher::send_until_answered(
    store::Exchange& exchange, const std::stop_token& stop) {
  for (;;) {
    try {
      return exchange.send();
    } catch (const std::exception& error) {
      if (!sleep_unless_stopped(stop, fetching_.failed(error.what()))) return std::nullopt;
    }
  }
}

void PartitionFetcher::arm_watchers() {
  if (steady_now() < poll_until_) {
    partition.has_jobs = true;
    next_arming_ = steady_now() + poll_interval;
    return;
  }
  try {
    for (QueueWatcher& watcher : watchers_) {
      if (watcher.is_armed()) continue;
      // It fetches from all the queues here, so that their order holds whichever one answers.
      auto fetch = std::make_unique<store::Exchange>(partition_, parts_.identity, last_list_);
      fetch->fetch_once(queues_, newest_seen_);
      watcher.arm(std::move(fetch));
    }
  } catch (const Error&) {
    poll_until_ = steady_now() + 1s;
    next_arming_ = steady_now() + poll_interval;
  }
}

void PartitionFetcher::answer_watchers() {
  descriptors_.clear();
  add_descriptors(descriptors_);
  if (descriptors_.empty() || !poll_until(descriptors_, SteadyTime{})) return;

  for (std::size_t index = 0; QueueWatcher & watcher : watchers_) {
    if (!watcher.is_armed() || descriptors_[index++].revents == 0) continue;
    QueueWatcher::Answer answer = watcher.answer();
    for (store::InFlightList& list : answer.lists) {
      newest_seen_ = list.number;
      note_arrival(list);
      parts_.core.lock()->planner.receive(partition, std::move(list), followed_.epoch);
    }
    partition.has_jobs = true;
    if (answer.worked) continue;
    next_audit_ = steady_now();
    next_arming_ = next_audit_ + poll_interval;
  }
}

void PartitionFetcher::note_arrival(const store::InFlightList& list) {
  const auto is_large = [](std::string_view payload) {
    return payload.size() >= large_block_bytes;
  };
  if (is_large(*list.bytes) && std::ranges::any_of(list.payloads, is_large))
    stop_keeping_large_blocks();
  if (!list.oversized) return;
  parts_.monitor.note_unreadable(
      list.queue, *list.oversized,
      fmt::format("it has {} bytes, and the limit is {}", *list.oversized, max_payload_bytes));
  dead_has_grown_ = true;
}

void PartitionFetcher::note_restored(std::int64_t jobs) {
  if (jobs == 0) return;
  parts_.monitor.counters.add(restored_jobs, {}, static_cast<double>(jobs));
  parts_.monitor.logger.write(LogLevel::error, "put back jobs that Redis had lost",
                              parts_.monitor.logger.fields().integer("count", jobs));
}

// Usually a watcher has fetched it. If that reply is late or lost, the audit hands the list back.
void PartitionFetcher::catch_up_with(std::int64_t list) {
  answer_watchers();
  newest_seen_ = list;
  if (is_known(list)) return;
  for (QueueWatcher& watcher : watchers_) {
    if (watcher.expects(list)) watcher.give_up();
  }
  next_audit_ = steady_now();
}

bool PartitionFetcher::is_known(std::int64_t list) const {
  const SharedCore::Lock core = parts_.core.lock();
  return partition.acks.owns(list);
}

// A failover or a restart can undo the end of an in-flight list, and a watcher's reply can be lost.
void PartitionFetcher::hand_back_strays(const store::Ownership& ownership) {
  for (const auto& [number, queue] : ownership.lists) {
    const auto expects = [list = number](const QueueWatcher& each) { return each.expects(list); };
    if (is_known(number) || std::ranges::any_of(watchers_, expects)) continue;
    store::InFlightList list = store::read_list(partition_, parts_.identity, number, queue);
    parts_.core.lock()->planner.receive(partition, std::move(list), std::nullopt);
  }
}

// They can undo the return of a slot too.
void PartitionFetcher::free_stray_slots(const store::Ownership& ownership) {
  if (ownership.slots.empty()) return;
  std::set<store::SlotEntry> in_use;
  const std::vector<ParkedQueuePointer> with_slots = parts_.core.lock()->limiter.with_slots();
  for (const ParkedQueuePointer& parked_queue : with_slots) {
    in_use.insert(store::slot_entry(partition.keys, parts_.identity, *parked_queue));
  }
  for (const store::SlotEntry& entry : ownership.slots) {
    if (!in_use.contains(entry)) store::free_slots(partition_, parts_.identity, entry);
  }
}

void PartitionFetcher::audit() {
  try {
    if (std::exchange(dead_has_grown_, false))
      parts_.monitor.note_trimmed(store::trim_dead(partition_, parts_.dead_limits));
    if (steady_now() < next_audit_) return;
    next_audit_ = steady_now() + audit_interval;
    for (QueueWatcher& watcher : watchers_) {
      if (watcher.is_silent()) watcher.give_up();
    }
    const store::Ownership ownership = store::read_ownership(partition_, parts_.identity);
    hand_back_strays(ownership);
    free_stray_slots(ownership);
    // In case a watcher's connection has died unnoticed.
    if (!watchers_.empty()) partition.has_jobs = true;
  } catch (const Error&) {
    // ignored: the heartbeat reports an outage, and both are tried again.
  }
}

}  // namespace interlock::server

#include "server/fetch/partition_fetcher.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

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

PartitionFetcher::PartitionFetcher(Services& services, PartitionState& from,
                                   redis::Database& database,
                                   const std::function<void()>& on_unregistered)
    : partition{from},
      services_{services},
      partition_{database, from.keys},
      on_unregistered_{on_unregistered},
      next_audit_{first_audit(from)},
      trouble_{"fetch and settle jobs", services.health},
      storing_{"store failed and postponed jobs", services.health} {}

void PartitionFetcher::serve(const Orders& orders, Plan* plan, const std::stop_token& stop) {
  if (is_outdated(orders)) follow(orders);
  if (plan != nullptr) exchange(*plan, stop);
  answer_watchers();
  do_housekeeping();
  if (plan == nullptr && wants_to_arm(orders) && steady_now() >= next_arming_) arm_watchers();
}

SteadyTime PartitionFetcher::due(const Orders& orders) const {
  const bool has_new_queues = orders.queues != followed_.queues;
  if (has_new_queues || (!watchers_.empty() && is_outdated(orders))) return {};
  return wants_to_arm(orders) ? std::min(next_arming_, next_audit_) : next_audit_;
}

void PartitionFetcher::add_descriptors(std::vector<pollfd>& descriptors) const {
  for (const QueueWatcher& watcher : watchers_) {
    if (watcher.is_armed()) descriptors.push_back({watcher.descriptor(), POLLIN, 0});
  }
}

// After a lost heartbeat, a watcher may well be waiting at a primary that is no more.
bool PartitionFetcher::is_outdated(const Orders& orders) const {
  return orders.queues != followed_.queues || orders.epoch != followed_.epoch ||
         orders.quiet != followed_.quiet;
}

// One fetch cannot see the queues of another shard, so there even a busy server has to listen. It
// does not while jobs from here may yet be handed back, or the next one would overtake them.
bool PartitionFetcher::wants_to_arm(const Orders& orders) const {
  const bool listens = partition.keys.is_shard() ? !partition.has_unstarted : orders.has_room;
  return listens && !partition.has_jobs && partition.takes_jobs() &&
         !std::ranges::all_of(watchers_, &QueueWatcher::is_armed);
}

void PartitionFetcher::follow(const Orders& orders) {
  // One may have rung just now.
  if (std::ranges::any_of(watchers_, &QueueWatcher::is_armed)) next_audit_ = steady_now();
  followed_ = orders;
  watchers_.clear();
  queues_.clear();
  for (const QueueOption& queue : *orders.queues) {
    if (!partition.keys.holds(queue.name)) continue;
    queues_.push_back(queue);
    if (!orders.quiet && watchers_.size() < partition.watchers()) {
      watchers_.emplace_back(partition_, queue.name);
    }
  }
}

void PartitionFetcher::exchange(Plan& plan, const std::stop_token& stop) {
  store::Exchange exchange{partition_, services_.identity, last_list_};
  exchange.ack(plan.report.acks());
  exchange.free_keys(plan.keys);
  if (plan.trial) exchange.announce(*plan.trial);
  exchange.ask_for_grants(plan.grants);
  exchange.admit(plan.parked_queues);
  exchange.fetch(queues_, plan.fetch);

  const SteadyTime start = steady_now();
  std::optional<store::Exchange::Answer> answer = send_until_answered(exchange, stop);
  if (!answer) return;
  const Duration round_trip = steady_now() - start;
  partition.pace = std::min<Duration>(round_trip, 2 * partition.pace.load() + 500us);

  if (plan.fetch > 0) {
    std::size_t fetched = 0;
    for (const store::InFlightList& list : answer->lists) {
      fetched += list.payloads.size();
      note_oversized(list);
    }
    // If that is wrong, a watcher rings as soon as it is armed.
    partition.has_jobs = fetched == plan.fetch || answer->was_cut_short ||
                         (fetched > 0 && queues_.size() > watchers_.size());
  }
  if (answer->unacked) {
    storing_.failed(*answer->unacked + "; they stay in flight meanwhile");
  } else {
    dead_has_grown_ = dead_has_grown_ || plan.report.buries();
  }
  note_restored(answer->restored);
  const std::optional<std::string> refusal =
      answer->unregistered ? "Redis has forgotten this process" : answer->refusal;
  if (answer->unregistered) on_unregistered_();
  if (answer->unregistered && plan.fetch > 0) partition.has_jobs = true;
  services_.floor.apply(plan, std::move(*answer), round_trip);
  if (!partition.is_refused) storing_.succeeded();

  if (refusal) {
    sleep_unless_stopped(stop, trouble_.failed(*refusal));
  } else {
    trouble_.succeeded();
  }
}

std::optional<store::Exchange::Answer> PartitionFetcher::send_until_answered(
    store::Exchange& exchange, const std::stop_token& stop) {
  for (;;) {
    try {
      return exchange.send();
    } catch (const std::exception& error) {
      if (!sleep_unless_stopped(stop, trouble_.failed(error.what()))) return std::nullopt;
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
      // It fetches from all the queues here, so that their order holds whichever one rings.
      auto fetch = std::make_unique<store::Exchange>(partition_, services_.identity, last_list_);
      fetch->fetch_once(queues_);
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
    QueueWatcher::Ring ring = watcher.answer();
    for (store::InFlightList& list : ring.lists) {
      note_oversized(list);
      services_.floor.deliver(partition, std::move(list), followed_.epoch);
    }
    partition.has_jobs = true;
    if (ring.worked) continue;
    next_audit_ = steady_now();
    next_arming_ = next_audit_ + poll_interval;
  }
}

void PartitionFetcher::note_oversized(const store::InFlightList& list) {
  if (!list.oversized) return;
  services_.note_unreadable(
      list.queue, *list.oversized,
      fmt::format("it has {} bytes, and the limit is {}", *list.oversized, max_payload_bytes));
  dead_has_grown_ = true;
}

void PartitionFetcher::note_restored(std::int64_t jobs) {
  if (jobs == 0) return;
  services_.counters.add(restored_jobs, {}, static_cast<double>(jobs));
  services_.logger.write(LogLevel::error, "put back jobs that Redis had lost",
                         services_.logger.fields().integer("count", jobs));
}

// A failover or a restart can undo the end of an in-flight list, and a watcher's reply can be lost.
void PartitionFetcher::hand_back_strays(const store::Ownership& ownership) {
  for (const auto& [number, queue] : ownership.lists) {
    const auto expects = [list = number](const QueueWatcher& each) { return each.expects(list); };
    if (services_.floor.holds(partition, number) || std::ranges::any_of(watchers_, expects))
      continue;
    services_.floor.disown(partition,
                           store::read_list(partition_, services_.identity, number, queue));
  }
}

// They can undo the return of a slot too.
void PartitionFetcher::free_stray_slots(const store::Ownership& ownership) {
  if (ownership.slots.empty()) return;
  std::set<store::SlotEntry> in_use;
  for (const auto& parked_queue : services_.floor.parked_queues_with_slots()) {
    in_use.insert(store::slot_entry(partition.keys, services_.identity, *parked_queue));
  }
  for (const store::SlotEntry& entry : ownership.slots) {
    if (!in_use.contains(entry)) store::free_slots(partition_, services_.identity, entry);
  }
}

void PartitionFetcher::do_housekeeping() {
  try {
    if (std::exchange(dead_has_grown_, false)) services_.trim_dead(partition_);
    if (steady_now() < next_audit_) return;
    next_audit_ = steady_now() + audit_interval;
    for (QueueWatcher& watcher : watchers_) watcher.give_up_if_silent();
    const store::Ownership ownership = store::read_ownership(partition_, services_.identity);
    hand_back_strays(ownership);
    free_stray_slots(ownership);
    // In case a watcher's connection has died unnoticed.
    if (!watchers_.empty()) partition.has_jobs = true;
  } catch (const Error&) {
    // ignored: the heartbeat reports an outage, and both are tried again.
  }
}

}  // namespace interlock::server

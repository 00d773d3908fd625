#include "server/station.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "support/random.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;
using store::Doorbell;

constexpr Duration poll_interval = 50ms;
constexpr Duration audit_interval = 5s;

/// Hundreds of stations must not all be due at once.
SteadyTime first_audit(const Source& source) {
  const double share = source.is_home() ? 1 : 1 + random_fraction();
  return steady_now() + from_seconds(share * to_seconds(audit_interval));
}

}  // namespace

Station::Station(Services& services, Source& from, redis::Database& database,
                 const std::function<void()>& on_unregistered)
    : source{from},
      services_{services},
      partition_{database, from.keys},
      on_unregistered_{on_unregistered},
      next_audit_{first_audit(from)},
      trouble_{"fetch and settle jobs", services.health},
      storing_{"store failed and postponed jobs", services.health} {}

void Station::serve(const Orders& orders, Plan* plan, const std::stop_token& stop) {
  if (is_outdated(orders)) follow(orders);
  if (plan != nullptr) exchange(*plan, stop);
  answer_doorbells();
  do_housekeeping();
  if (plan == nullptr && wants_to_arm(orders) && steady_now() >= next_arming_) arm_doorbells();
}

SteadyTime Station::due(const Orders& orders) const {
  const bool has_new_queues = orders.queues != followed_.queues;
  if (has_new_queues || (!doorbells_.empty() && is_outdated(orders))) return {};
  return wants_to_arm(orders) ? std::min(next_arming_, next_audit_) : next_audit_;
}

void Station::add_descriptors(std::vector<pollfd>& descriptors) const {
  for (const Doorbell& doorbell : doorbells_) {
    if (doorbell.is_armed()) descriptors.push_back({doorbell.descriptor(), POLLIN, 0});
  }
}

// After a lost heartbeat, a doorbell may well be waiting at a primary that is no more.
bool Station::is_outdated(const Orders& orders) const {
  return orders.queues != followed_.queues || orders.life != followed_.life ||
         orders.quiet != followed_.quiet;
}

// One fetch cannot see the queues of another shard, so there even a busy server has to listen. It
// does not while jobs from here may yet be handed back, or the next one would overtake them.
bool Station::wants_to_arm(const Orders& orders) const {
  const bool listens = source.keys.is_shard() ? !source.has_unstarted : orders.has_room;
  return listens && !source.has_jobs && source.takes_jobs() &&
         !std::ranges::all_of(doorbells_, &Doorbell::is_armed);
}

void Station::follow(const Orders& orders) {
  // One may have rung just now.
  if (std::ranges::any_of(doorbells_, &Doorbell::is_armed)) next_audit_ = steady_now();
  followed_ = orders;
  doorbells_.clear();
  queues_.clear();
  for (const QueueOption& queue : *orders.queues) {
    if (!source.keys.holds(queue.name)) continue;
    queues_.push_back(queue);
    if (!orders.quiet && doorbells_.size() < source.doorbells()) {
      doorbells_.emplace_back(partition_, queue.name);
    }
  }
}

void Station::exchange(Plan& plan, const std::stop_token& stop) {
  store::Exchange exchange{partition_, services_.identity, last_batch_};
  exchange.settle(plan.report.settlements());
  exchange.free_keys(plan.keys);
  if (plan.trial) exchange.announce(*plan.trial);
  exchange.ask_for_grants(plan.grants);
  exchange.admit(plan.lots);
  exchange.fetch(queues_, plan.fetch);

  const SteadyTime start = steady_now();
  std::optional<store::Exchange::Answer> answer = send_until_answered(exchange, stop);
  if (!answer) return;
  const Duration round_trip = steady_now() - start;
  source.pace = std::min<Duration>(round_trip, 2 * source.pace.load() + 500us);

  if (plan.fetch > 0) {
    std::size_t fetched = 0;
    for (const store::Batch& batch : answer->batches) {
      fetched += batch.payloads.size();
      note_oversized(batch);
    }
    // If that is wrong, a doorbell rings as soon as it is armed.
    source.has_jobs = fetched == plan.fetch || answer->was_cut_short ||
                      (fetched > 0 && queues_.size() > doorbells_.size());
  }
  if (answer->unsettled) {
    storing_.failed(*answer->unsettled + "; they stay in flight meanwhile");
  } else {
    dead_has_grown_ = dead_has_grown_ || plan.report.buries();
  }
  note_restored(answer->restored);
  const std::optional<std::string> refusal =
      answer->unregistered ? "Redis has forgotten this process" : answer->refusal;
  if (answer->unregistered) on_unregistered_();
  if (answer->unregistered && plan.fetch > 0) source.has_jobs = true;
  services_.floor.apply(plan, std::move(*answer), round_trip);
  if (!source.is_refused) storing_.succeeded();

  if (refusal) {
    sleep_unless_stopped(stop, trouble_.failed(*refusal));
  } else {
    trouble_.succeeded();
  }
}

std::optional<store::Exchange::Answer> Station::send_until_answered(store::Exchange& exchange,
                                                                    const std::stop_token& stop) {
  for (;;) {
    try {
      return exchange.send();
    } catch (const std::exception& error) {
      if (!sleep_unless_stopped(stop, trouble_.failed(error.what()))) return std::nullopt;
    }
  }
}

void Station::arm_doorbells() {
  if (steady_now() < poll_until_) {
    source.has_jobs = true;
    next_arming_ = steady_now() + poll_interval;
    return;
  }
  try {
    for (Doorbell& doorbell : doorbells_) {
      if (doorbell.is_armed()) continue;
      // It fetches from all the queues here, so that their order holds whichever one rings.
      auto fetch = std::make_unique<store::Exchange>(partition_, services_.identity, last_batch_);
      fetch->fetch_once(queues_);
      doorbell.arm(std::move(fetch));
    }
  } catch (const Error&) {
    poll_until_ = steady_now() + 1s;
    next_arming_ = steady_now() + poll_interval;
  }
}

void Station::answer_doorbells() {
  descriptors_.clear();
  add_descriptors(descriptors_);
  if (descriptors_.empty() || !poll_until(descriptors_, SteadyTime{})) return;

  for (std::size_t index = 0; Doorbell & doorbell : doorbells_) {
    if (!doorbell.is_armed() || descriptors_[index++].revents == 0) continue;
    Doorbell::Ring ring = doorbell.answer();
    for (store::Batch& batch : ring.batches) {
      note_oversized(batch);
      services_.floor.deliver(source, std::move(batch), followed_.life);
    }
    source.has_jobs = true;
    if (ring.worked) continue;
    next_audit_ = steady_now();
    next_arming_ = next_audit_ + poll_interval;
  }
}

void Station::note_oversized(const store::Batch& batch) {
  if (!batch.oversized) return;
  services_.note_unreadable(
      batch.queue, *batch.oversized,
      fmt::format("it has {} bytes, and the limit is {}", *batch.oversized, max_payload_bytes));
  dead_has_grown_ = true;
}

void Station::note_restored(std::int64_t jobs) {
  if (jobs == 0) return;
  services_.counters.add(restored_jobs, {}, static_cast<double>(jobs));
  services_.logger.write(LogLevel::error, "put back jobs that Redis had lost",
                         services_.logger.fields().integer("count", jobs));
}

// A failover or a restart can undo the end of a batch, and a doorbell's reply can be lost.
void Station::hand_back_strays(const store::Holdings& holdings) {
  for (const auto& [number, queue] : holdings.batches) {
    const auto expects = [batch = number](const Doorbell& each) { return each.expects(batch); };
    if (services_.floor.holds(source, number) || std::ranges::any_of(doorbells_, expects)) continue;
    services_.floor.disown(source,
                           store::read_batch(partition_, services_.identity, number, queue));
  }
}

// They can undo the return of a slot too.
void Station::free_stray_slots(const store::Holdings& holdings) {
  if (holdings.slots.empty()) return;
  std::set<store::SlotEntry> in_use;
  for (const auto& lot : services_.floor.lots_with_slots()) {
    in_use.insert(store::slot_entry(source.keys, services_.identity, *lot));
  }
  for (const store::SlotEntry& entry : holdings.slots) {
    if (!in_use.contains(entry)) store::free_slots(partition_, services_.identity, entry);
  }
}

void Station::do_housekeeping() {
  try {
    if (std::exchange(dead_has_grown_, false)) services_.trim_dead(partition_);
    if (steady_now() < next_audit_) return;
    next_audit_ = steady_now() + audit_interval;
    for (Doorbell& doorbell : doorbells_) doorbell.give_up_if_silent();
    const store::Holdings holdings = store::read_holdings(partition_, services_.identity);
    hand_back_strays(holdings);
    free_stray_slots(holdings);
    // In case a doorbell's connection has died unnoticed.
    if (!doorbells_.empty()) source.has_jobs = true;
  } catch (const Error&) {
    // ignored: the heartbeat reports an outage, and both are tried again.
  }
}

}  // namespace interlock::server

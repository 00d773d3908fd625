// The floor as it takes what Redis has answered.

#include <algorithm>

#include "server/floor.hpp"
#include "support/allocator.hpp"

namespace interlock::server {

Source& Floor::source(const store::Keyspace& keys) {
  const Guard guard{*this};
  Source*& found = by_shard_[{keys.only_queue(), keys.shard()}];
  if (found == nullptr) {
    found = &sources_.emplace_back(keys, sources_.size(), heartbeat_timeout_);
    ++source_count_;
    tell_dispatcher();
  }
  return *found;
}

std::vector<Source*> Floor::sources() {
  const Guard guard{*this};
  std::vector<Source*> all;
  all.reserve(sources_.size());
  for (Source& source : sources_) all.push_back(&source);
  return all;
}

Source& Floor::source_of(const store::Lot& lot) {
  if (sources_.front().keys.is_whole()) return sources_.front();
  return *by_shard_.at({lot.owner.queue, lot.owner.shard});
}

void Floor::apply(Plan& plan, store::Exchange::Answer answer, Duration round_trip) {
  const Guard guard{*this};
  const SteadyTime now = steady_now();
  Source& source = *plan.source;
  source.exchanging = false;
  source.asked = 0;
  check_heartbeats(now);
  appetite_.round_trip_took(round_trip);
  Ledger& ledger = source.ledger;
  answer.unsettled ? ledger.refused(std::move(plan.report), answer.is_full, now)
                   : ledger.confirm(plan.report);
  source.is_clogged = ledger.is_clogged();
  source.is_refused = ledger.is_refused();

  if (&source == trials_.source()) {
    if (const std::optional<Task> suspect = trials_.reported(now)) cleared_.push_front(*suspect);
  }
  for (Task& task : source.freeing_keys) {
    task.key_freed = true;
    let_start(task);
  }
  source.freeing_keys.clear();

  apply_grants(plan, answer.grants, now);
  apply_lots(plan, answer.lots, now);
  for (store::Batch& batch : answer.batches) {
    receive(source, std::move(batch), welcomes(source, plan.life), now);
  }
  wake_threads(take_census(now).slow);
}

void Floor::apply_grants(Plan& plan, std::span<const store::Grant> grants, SteadyTime now) {
  if (grants.empty() || plan.life != life_) return lanes_.withdraw(plan.grants);
  for (std::size_t index = 0; store::LotRequest & request : plan.grants) {
    const store::Grant& grant = request.grant.emplace(grants[index++]);
    Source& source = source_of(*request.lot);
    if (!source.is_absent) {
      source.lots.push_back(std::move(request));
      continue;
    }
    // With its lot out of reach, this is all the answer that the lane gets.
    const store::LotAnswer answer{.slots = grant.slots,
                                  .starts = request.has_parked ? 0 : grant.starts,
                                  .still_parked = request.has_parked ? 1U : 0U};
    lanes_.apply(request, answer, {}, now);
  }
}

void Floor::apply_lots(Plan& plan, std::span<store::LotAnswer> answers, SteadyTime now) {
  Source& source = *plan.source;
  const std::vector<store::LotRequest> awaited = std::exchange(source.lots_under_way, {});
  const bool is_current = !awaited.empty() && !answers.empty() && plan.life == life_;
  for (std::size_t index = 0; store::LotAnswer & answer : answers) {
    const store::LotRequest& request = plan.lots[index++];
    std::vector<Task> taken;
    if (answer.taken) {
      weigh(*answer.taken);
      taken = source.ledger.open(source, std::move(*answer.taken), request.lot, now);
    }
    if (!is_current || !welcomes(source, plan.life) || lanes_.is_resting(request.lot, now)) {
      hand_back_all(std::exchange(taken, {}), now);
    }
    if (is_current) lanes_.apply(request, answer, taken, now);
  }
  if (!is_current) lanes_.withdraw(awaited);
  collect_lane_exits(now);
}

void Floor::deliver(Source& source, store::Batch batch, std::uint64_t life) {
  const Guard guard{*this};
  const SteadyTime now = steady_now();
  check_heartbeats(now);
  receive(source, std::move(batch), welcomes(source, life), now);
  wake_threads(take_census(now).slow);
}

// What was granted before a lost heartbeat may have gone to another server since.
bool Floor::welcomes(const Source& source, std::uint64_t life) const {
  return life == life_ && source.alive_until && !is_quiet();
}

void Floor::weigh(const store::Batch& batch) {
  appetite_.fetched(batch.payloads.size(), batch.bytes->size());
  const auto is_large = [](std::string_view payload) {
    return payload.size() >= large_block_bytes;
  };
  if (batch.bytes->size() >= large_block_bytes && std::ranges::any_of(batch.payloads, is_large)) {
    stop_keeping_large_blocks();
  }
}

void Floor::receive(Source& source, store::Batch batch, bool is_welcome, SteadyTime now) {
  weigh(batch);
  const std::vector<Task> tasks = source.ledger.open(source, std::move(batch), nullptr, now);
  if (is_welcome) {
    ready_.insert(ready_.end(), tasks.begin(), tasks.end());
    source.unstarted += tasks.size();
  } else {
    hand_back_all(tasks, now);
  }
}

bool Floor::holds(const Source& source, std::int64_t batch) {
  const Guard guard{*this};
  return source.ledger.holds(batch);
}

std::vector<std::shared_ptr<const store::Lot>> Floor::lots_with_slots() {
  const Guard guard{*this};
  return lanes_.with_slots();
}

void Floor::disown(Source& source, store::Batch batch) {
  const Guard guard{*this};
  receive(source, std::move(batch), false, steady_now());
}

void Floor::notice(std::span<const store::Lot> lots) {
  const Guard guard{*this};
  if (is_quiet()) return;
  lanes_.notice(lots, steady_now());
  tell_dispatcher();
}

void Floor::hand_back_all(std::span<const Task> tasks, SteadyTime now) {
  if (tasks.empty()) return;
  for (const Task& task : tasks) record(task, hand_back(task), std::nullopt, now);
  const Source* hurried = nullptr;
  for (const Task& task : tasks) {
    if (std::exchange(hurried, &task.source()) != &task.source()) task.source().ledger.hurry();
  }
  tell_dispatcher();
}

void Floor::hand_back_runnable(SteadyTime now) {
  std::vector<Task> tasks{cleared_.begin(), cleared_.end()};
  tasks.insert(tasks.end(), ready_.begin(), ready_.end());
  cleared_.clear();
  ready_.clear();
  for (Source& source : sources_) source.unstarted = 0;
  // A suspect that has been named is about to start, and the others are what it waited for.
  if (!tasks.empty() && tasks.front().on_trial && !is_quiet() && tasks.front().source().is_alive &&
      (tasks.front().lane == nullptr || sources_.front().is_alive)) {
    cleared_.push_back(tasks.front());
    tasks.erase(tasks.begin());
  }
  hand_back_all(tasks, now);
}

}  // namespace interlock::server

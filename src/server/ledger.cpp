#include "server/ledger.hpp"

#include <algorithm>

namespace interlock::server {
namespace {

using namespace std::chrono_literals;
using Ended = HeldBatch::Ended;

constexpr Duration patience = 5ms;
constexpr Duration wait_when_full = 250ms;
constexpr std::size_t most_withheld = 10'000;
/// Keeps one script call to a few milliseconds.
constexpr std::size_t most_outcomes_per_report = 500;
constexpr SteadyTime at_once{};

}  // namespace

std::vector<store::Settlement> Report::settlements() {
  std::ranges::sort(parts_, {}, [](const Part& part) { return part.batch->jobs.number; });
  std::vector<store::Settlement> settlements;
  settlements.reserve(parts_.size());
  for (const auto& [batch, ended, ends_batch] : parts_) {
    store::Settlement& settlement = settlements.emplace_back(
        store::Settlement{batch->jobs.number, batch->jobs.queue, {}, ends_batch, batch->settled});
    for (const auto& [index, fate] : ended) {
      if (fate || !ends_batch) settlement.entries.push_back({index, fate.get()});
    }
    std::ranges::sort(settlement.entries, {}, &store::Settlement::Entry::index);
  }
  return settlements;
}

bool Report::buries() const {
  return any_fate([](const store::Fate& fate) { return fate.place == store::Fate::Place::dead; });
}

bool Report::any_fate(const std::function<bool(const store::Fate&)>& matches) const {
  return std::ranges::any_of(parts_, [&](const Part& part) {
    return std::ranges::any_of(part.ended,
                               [&](const Ended& each) { return each.fate && matches(*each.fate); });
  });
}

std::vector<Task> Ledger::open(Source& source, store::Batch jobs,
                               std::shared_ptr<const store::Lot> lot, SteadyTime now) {
  const auto batch = std::make_shared<HeldBatch>();
  batch->jobs = std::move(jobs);
  batch->source = &source;
  batch->lot = std::move(lot);
  batch->arrived = now;
  batch->arrived_by_wall = wall_now() - (steady_now() - now);

  const std::vector<std::string_view>& payloads = batch->jobs.payloads;
  std::vector<Task> tasks;
  tasks.reserve(payloads.size());
  for (std::uint32_t index = 0; index < payloads.size(); ++index) {
    if (!store::Batch::is_settled(payloads[index])) tasks.push_back({batch.get(), nullptr, index});
  }
  batch->unfinished = tasks.size();
  batch->settled = payloads.size() - tasks.size();
  batch->unreported.reserve(tasks.size());
  if (tasks.empty()) with_unreported_.push_back(batch.get());
  batches_.emplace(batch->jobs.number, batch);
  return tasks;
}

bool Ledger::record(const Task& task, FatePointer fate, SteadyTime now) {
  HeldBatch& batch = *task.batch;
  const bool is_first = with_unreported_.empty();
  if (fate && fate->lot) has_parked_jobs_ = true;
  add_unreported(batch, {task.index, std::move(fate)}, now + patience);
  if (--batch.unfinished > 0) return is_first;
  batch.report_by = at_once;
  return true;
}

void Ledger::add_unreported(HeldBatch& batch, Ended ended, SteadyTime report_by) {
  if (batch.unreported.empty()) {
    with_unreported_.push_back(&batch);
    batch.report_by = report_by;
  }
  batch.has_fates = batch.has_fates || ended.fate;
  batch.unreported.push_back(std::move(ended));
}

void Ledger::hurry() {
  for (HeldBatch* batch : with_unreported_) batch->report_by = at_once;
}

SteadyTime Ledger::next_report() const {
  SteadyTime next = withheld_.empty() ? SteadyTime::max() : full_until_;
  for (const HeldBatch* batch : with_unreported_) next = std::min(next, batch->report_by);
  return next;
}

Report Ledger::report(SteadyTime now) {
  const bool full = now < full_until_;
  if (!full) {
    for (auto& [batch, ended] : std::exchange(withheld_, {})) {
      --batch->unfinished;
      add_unreported(*batch, std::move(ended), at_once);
      batch->report_by = at_once;
    }
  }
  // Jobs keep their order in a lot only if they get there in that order.
  if (has_parked_jobs_ && next_report() <= now) hurry();

  Report report;
  std::size_t outcomes = 0;
  std::erase_if(with_unreported_, [&](HeldBatch* batch) {
    if (batch->report_by > now) return false;
    if (outcomes >= most_outcomes_per_report && !has_parked_jobs_) return false;
    if (full) withhold_growth(*batch);
    const bool ends_batch = batch->unfinished == 0;
    if (batch->unreported.empty() && !ends_batch) return true;
    // Ending a batch costs nothing for jobs that simply finished.
    outcomes += ends_batch && !batch->has_fates ? 1 : batch->unreported.size();
    report.parts_.push_back(
        {batch->shared_from_this(), std::exchange(batch->unreported, {}), ends_batch});
    return true;
  });
  if (with_unreported_.empty()) has_parked_jobs_ = false;
  return report;
}

void Ledger::withhold_growth(HeldBatch& batch) {
  std::vector<Ended> passing;
  for (Ended& ended : batch.unreported) {
    if (ended.fate && ended.fate->grows()) {
      withheld_.push_back({&batch, std::move(ended)});
      ++batch.unfinished;
    } else {
      passing.push_back(std::move(ended));
    }
  }
  batch.unreported = std::move(passing);
  if (withheld_.size() >= most_withheld) clogged_ = true;
}

void Ledger::confirm(const Report& report) {
  if (clogged_ && report.grows()) clogged_ = false;
  for (const Report::Part& part : report.parts_) {
    part.batch->settled += part.ended.size();
    if (part.ends_batch) batches_.erase(part.batch->jobs.number);
  }
}

void Ledger::refused(Report report, SteadyTime now) {
  full_until_ = now + wait_when_full;
  for (Report::Part& part : report.parts_) {
    if (part.ended.empty()) with_unreported_.push_back(part.batch.get());
    for (Ended& ended : part.ended) add_unreported(*part.batch, std::move(ended), at_once);
    part.batch->report_by = at_once;
  }
}

}  // namespace interlock::server

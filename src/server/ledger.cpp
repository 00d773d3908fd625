#include "server/ledger.hpp"

#include <algorithm>

namespace interlock::server {
namespace {

using namespace std::chrono_literals;
using Ended = HeldBatch::Ended;

constexpr Duration patience = 5ms;
constexpr Duration wait_after_refusal = 250ms;
constexpr std::size_t most_withheld = 10'000;
constexpr std::size_t most_withheld_bytes = std::size_t{8} << 20;
/// Keeps one script call to a few milliseconds.
constexpr std::size_t most_outcomes_per_report = 500;
constexpr std::size_t most_bytes_per_report = std::size_t{2} << 20;
constexpr SteadyTime at_once{};

std::size_t bytes_of(const Ended& ended) {
  const store::Fate* fate = ended.fate.get();
  return fate == nullptr ? 0
                         : fate->payload.size() + (fate->rerun ? fate->rerun->payload.size() : 0);
}

std::size_t bytes_of(const std::vector<Ended>& outcomes) {
  std::size_t bytes = 0;
  for (const Ended& ended : outcomes) bytes += bytes_of(ended);
  return bytes;
}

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
  batch->tasks = batch->unfinished = tasks.size();
  if (!tasks.empty()) bytes_ += batch->jobs.bytes->size();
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
  Ended ended{task.index, std::move(fate)};
  bytes_ += bytes_of(ended);
  add_unreported(batch, std::move(ended), now + patience);
  if (--batch.tasks == 0) {
    bytes_ -= std::exchange(batch.jobs.bytes, nullptr)->size();
    batch.jobs.payloads = std::vector<std::string_view>{};
  }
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
  SteadyTime next = withheld_.empty() ? SteadyTime::max() : withhold_until_;
  for (const HeldBatch* batch : with_unreported_) next = std::min(next, batch->report_by);
  return next;
}

Report Ledger::report(SteadyTime now) {
  const bool withholds = now < withhold_until_;
  if (!withholds) {
    bytes_ += std::exchange(withheld_bytes_, 0);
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
  std::size_t bytes = 0;
  std::erase_if(with_unreported_, [&](HeldBatch* batch) {
    if (batch->report_by > now) return false;
    const bool is_large = outcomes >= most_outcomes_per_report || bytes >= most_bytes_per_report;
    if (is_large && !has_parked_jobs_) return false;
    if (withholds) withhold_refusable(*batch);
    const bool ends_batch = batch->unfinished == 0;
    if (batch->unreported.empty() && !ends_batch) return true;
    // Ending a batch costs nothing for jobs that simply finished.
    outcomes += ends_batch && !batch->has_fates ? 1 : batch->unreported.size();
    if (batch->has_fates) bytes += bytes_of(batch->unreported);
    report.parts_.push_back(
        {batch->shared_from_this(), std::exchange(batch->unreported, {}), ends_batch});
    return true;
  });
  if (with_unreported_.empty()) has_parked_jobs_ = false;
  return report;
}

bool Ledger::is_refusable(const store::Fate& fate) const {
  return withholds_only_growth_ ? fate.grows() : fate.place != store::Fate::Place::nowhere;
}

void Ledger::withhold_refusable(HeldBatch& batch) {
  std::vector<Ended> passing;
  for (Ended& ended : batch.unreported) {
    if (ended.fate && is_refusable(*ended.fate)) {
      bytes_ -= bytes_of(ended);
      withheld_bytes_ += bytes_of(ended);
      withheld_.push_back({&batch, std::move(ended)});
      ++batch.unfinished;
    } else {
      passing.push_back(std::move(ended));
    }
  }
  batch.unreported = std::move(passing);
  if (withheld_.size() >= most_withheld || withheld_bytes_ >= most_withheld_bytes) clogged_ = true;
}

void Ledger::confirm(const Report& report) {
  const auto was_refused = std::bind_front(&Ledger::is_refusable, this);
  if (is_refused_ && !report.empty() && (withheld_.empty() || report.any_fate(was_refused))) {
    is_refused_ = clogged_ = false;
  }
  for (const Report::Part& part : report.parts_) {
    if (part.batch->has_fates) bytes_ -= bytes_of(part.ended);
    part.batch->settled += part.ended.size();
    if (part.ends_batch) batches_.erase(part.batch->jobs.number);
  }
}

void Ledger::refused(Report report, bool is_full, SteadyTime now) {
  is_refused_ = true;
  withholds_only_growth_ = is_full;
  withhold_until_ = now + wait_after_refusal;
  for (Report::Part& part : report.parts_) {
    if (part.ended.empty()) with_unreported_.push_back(part.batch.get());
    for (Ended& ended : part.ended) add_unreported(*part.batch, std::move(ended), at_once);
    part.batch->report_by = at_once;
  }
}

}  // namespace interlock::server

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "server/task.hpp"

namespace interlock::server {

/// Outcomes on their way to Redis.
class Report {
 public:
  /// Views of this report.
  std::vector<store::Settlement> settlements();
  bool empty() const { return parts_.empty(); }
  bool grows() const { return any_fate(std::mem_fn(&store::Fate::grows)); }
  bool buries() const;

 private:
  friend class Ledger;

  struct Part {
    std::shared_ptr<HeldBatch> batch;
    std::vector<HeldBatch::Ended> ended;
    bool ends_batch;
  };

  bool any_fate(const std::function<bool(const store::Fate&)>& matches) const;

  std::vector<Part> parts_;
};

/// The batches that this process holds in one partition, and what Redis has yet to hear about
/// them. Not thread-safe.
class Ledger {
 public:
  /// Returns a task for each job of the batch that is not settled.
  std::vector<Task> open(Source& source, store::Batch jobs, std::shared_ptr<const store::Lot> lot,
                         SteadyTime now);
  bool holds(std::int64_t batch) const { return batches_.contains(batch); }

  /// A whole batch is settled in one step, so outcomes wait a moment for the rest of theirs.
  /// Returns whether this one has brought `next_report` forward.
  bool record(const Task& task, FatePointer fate, SteadyTime now);
  /// Makes every recorded outcome due.
  void hurry();
  SteadyTime next_report() const;
  bool has_parked_jobs() const { return has_parked_jobs_; }
  /// Whether so many outcomes wait for room in a full Redis that no more jobs should be taken.
  bool is_clogged() const { return clogged_; }

  /// Takes the outcomes that are due. Answer with `confirm` or `refused`.
  Report report(SteadyTime now);
  void confirm(const Report& report);
  void refused(Report report, SteadyTime now);

 private:
  struct Withheld {
    HeldBatch* batch;
    HeldBatch::Ended ended;
  };

  void add_unreported(HeldBatch& batch, HeldBatch::Ended ended, SteadyTime report_by);
  void withhold_growth(HeldBatch& batch);

  std::map<std::int64_t, std::shared_ptr<HeldBatch>> batches_;
  std::vector<HeldBatch*> with_unreported_;
  bool has_parked_jobs_ = false;
  /// While Redis is full, jobs whose fate needs memory stay in flight, and others pass them.
  std::vector<Withheld> withheld_;
  SteadyTime full_until_{};
  bool clogged_ = false;
};

}  // namespace interlock::server

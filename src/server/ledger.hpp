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
  /// Of the payloads of its tasks, and of outcomes that are on their way.
  std::size_t bytes() const { return bytes_; }
  /// Whether so many outcomes wait for Redis to accept them that no more jobs should be taken.
  bool is_clogged() const { return clogged_; }

  /// Whether Redis has refused some outcomes, and has yet to accept their like.
  bool is_refused() const { return is_refused_; }

  /// Takes the outcomes that are due. Answer with `confirm` or `refused`.
  Report report(SteadyTime now);
  void confirm(const Report& report);
  /// If Redis `is_full`, it refuses only the fates that grow.
  void refused(Report report, bool is_full, SteadyTime now);

 private:
  struct Withheld {
    HeldBatch* batch;
    HeldBatch::Ended ended;
  };

  void add_unreported(HeldBatch& batch, HeldBatch::Ended ended, SteadyTime report_by);
  bool is_refusable(const store::Fate& fate) const;
  void withhold_refusable(HeldBatch& batch);

  std::map<std::int64_t, std::shared_ptr<HeldBatch>> batches_;
  std::vector<HeldBatch*> with_unreported_;
  bool has_parked_jobs_ = false;
  std::size_t bytes_ = 0;
  /// After a refusal, jobs whose fate may meet another stay in flight, and others pass them.
  std::vector<Withheld> withheld_;
  std::size_t withheld_bytes_ = 0;
  SteadyTime withhold_until_{};
  bool withholds_only_growth_ = true;
  bool is_refused_ = false;
  bool clogged_ = false;
};

}  // namespace interlock::server

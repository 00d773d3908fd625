#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "server/fetch/fetched_job.hpp"

namespace interlock::server {

/// Transitions on their way to Redis.
class PendingAcks {
 public:
  /// Views of this object.
  std::vector<store::Ack> acks();
  bool empty() const { return parts_.empty(); }
  bool buries() const;

 private:
  friend class AckBuffer;

  struct Part {
    std::shared_ptr<FetchedList> list;
    std::vector<FetchedList::Ended> ended;
    bool ends_list;
  };

  bool any_transition(const std::function<bool(const store::Transition&)>& matches) const;

  std::vector<Part> parts_;
};

/// The in-flight lists that this process owns in one partition, and what Redis has yet to hear
/// about them. Not thread-safe.
class AckBuffer {
 public:
  /// Returns those of its jobs that are not acknowledged.
  std::vector<FetchedJob> open(PartitionState& partition, store::InFlightList fetched,
                               ParkedQueuePointer parked_queue, SteadyTime now);
  bool owns(std::int64_t list) const { return lists_.contains(list); }

  /// A whole in-flight list is acknowledged in one step, so transitions wait a moment for the rest
  /// of theirs. Returns whether this one has brought `next_due` forward.
  bool add(const FetchedJob& job, TransitionPointer transition, SteadyTime now);
  /// Makes every recorded transition due.
  void hurry();
  SteadyTime next_due() const;
  /// Whether some jobs have yet to be sent to the front of their queue; or to a parked queue.
  bool has_handed_back() const { return has_handed_back_; }
  bool has_parked_jobs() const { return has_parked_jobs_; }
  /// Of the payloads of its jobs, and of transitions that are on their way.
  std::size_t bytes() const { return bytes_; }
  /// Whether so many transitions wait for Redis to accept them that no more jobs should be taken.
  bool is_clogged() const { return clogged_; }

  /// Whether Redis has refused some transitions, and has yet to accept their like.
  bool is_refused() const { return is_refused_; }

  /// Takes the transitions that are due. Answer with `confirm` or `refused`.
  PendingAcks take_due(SteadyTime now);
  void confirm(const PendingAcks& pending);
  /// If Redis `is_full`, it refuses only the transitions that grow.
  void refused(PendingAcks pending, bool is_full, SteadyTime now);

 private:
  struct Withheld {
    FetchedList* list;
    FetchedList::Ended ended;
  };

  void add_unsent(FetchedList& list, FetchedList::Ended ended, SteadyTime send_by);
  bool is_refusable(const store::Transition& transition) const;
  void withhold_refusable(FetchedList& list);

  std::map<std::int64_t, std::shared_ptr<FetchedList>> lists_;
  std::vector<FetchedList*> with_unsent_;
  bool has_handed_back_ = false;
  bool has_parked_jobs_ = false;
  std::size_t bytes_ = 0;
  /// After a refusal, jobs whose transition may meet another stay in flight, and others pass them.
  std::vector<Withheld> withheld_;
  std::size_t withheld_bytes_ = 0;
  SteadyTime withhold_until_{};
  bool withholds_only_growth_ = true;
  bool is_refused_ = false;
  bool clogged_ = false;
};

}  // namespace interlock::server

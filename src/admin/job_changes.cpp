#include "admin/job_changes.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "admin/selection_changes.hpp"
#include "job/failure.hpp"
#include "job/fields.hpp"
#include "store/clock.hpp"
#include "store/inflight/owners.hpp"
#include "store/inspect/editing.hpp"
#include "store/processes.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::admin {
namespace {

using Share = std::vector<const FoundJob*>;

std::map<const store::Partition*, Share> by_partition(std::span<const FoundJob> page) {
  std::map<const store::Partition*, Share> shares;
  for (const FoundJob& job : page) shares[job.partition].push_back(&job);
  return shares;
}

void delete_matches(Store& store, const JobFilter& filter, const Tally& tally) {
  BulkProgress unwatched;
  delete_selection(store, {{filter}}, unwatched, tally);
}

std::vector<store::Promotion> promotions_of(const Share& share, Time started, Retried& retried) {
  const Time now = wall_now();
  std::vector<store::Promotion> promotions;
  for (const FoundJob* found : share) {
    const auto payload = job::Payload::try_parse(found->payload);
    if (!payload) {
      ++retried.unusable;
      continue;
    }
    // One that we enqueued has failed again, and would otherwise go round for ever.
    const auto enqueued_at = payload->time(job::field::enqueued_at);
    if (enqueued_at >= started && enqueued_at <= now) continue;
    promotions.push_back({found->payload,
                          std::string{found->partition->keys.queue_for(payload->queue())},
                          job::for_manual_run(*payload, now), job::DeduplicationKey::of(*payload)});
  }
  return promotions;
}

bool is_deferred_by_switch(const job::Payload& payload) {
  return payload.json(job::field::deferred) == "true" &&
         payload.string(job::field::deferred_by) == "feature_flag";
}

void signal_owner(Store& store, const FoundJob& job, const std::string& jid) {
  if (job.partition == nullptr) {
    throw Error{fmt::format("job {} is running in Ruby's Sidekiq ({}), which cannot cancel a job",
                            jid, job.place)};
  }
  const std::vector<std::string> silent = store::overdue_owners(*job.partition);
  if (std::ranges::find(silent, job.place) != silent.end()) {
    throw Error{
        fmt::format("job {} is held by {}, which has died; cancel it once a server has "
                    "recovered it",
                    jid, job.place)};
  }
  store::send_signal(store, job.place, store::cancel_signal(jid));
}

}  // namespace

std::int64_t delete_page(std::span<const FoundJob> page) {
  std::int64_t deleted = 0;
  for (const auto& [partition, share] : by_partition(page)) {
    std::vector<store::Member> jobs;
    jobs.reserve(share.size());
    for (const FoundJob* job : share) jobs.push_back({job->payload, job->score});
    deleted += store::delete_from_set(*partition, *as_sorted_set(page.front().set), jobs);
  }
  return deleted;
}

std::int64_t retry_page(std::span<const FoundJob> page, Time started, Retried& retried) {
  using enum store::Promotion::Result;
  const std::int64_t before = retried.enqueued + retried.duplicates;
  for (const auto& [partition, share] : by_partition(page)) {
    std::vector<store::Promotion> promotions = promotions_of(share, started, retried);
    store::promote(*partition, *as_sorted_set(page.front().set), promotions);
    const auto count = [&](auto result) {
      return std::ranges::count(promotions, result, &store::Promotion::result);
    };
    retried.enqueued += count(queued);
    retried.duplicates += count(duplicate);
    retried.unusable += count(blocked);
  }
  return retried.enqueued + retried.duplicates - before;
}

void require_deletable(JobSet set) {
  if (set == JobSet::busy) throw ConfigError{"busy jobs cannot be deleted; use `jobs cancel JID`"};
}

void require_retryable(JobSet set) {
  if (as_sorted_set(set)) return;
  throw ConfigError{fmt::format("only jobs in schedule, retry or dead can be retried{}",
                                set == JobSet::parked ? "; `resume` releases parked ones" : "")};
}

std::int64_t delete_jobs(Store& store, const Author& author, const JobFilter& filter) {
  BulkProgress unwatched;
  return delete_selected(store, author, {{filter}, filter.describe()}, unwatched);
}

Retried retry_jobs(Store& store, const Author& author, const JobFilter& filter) {
  BulkProgress unwatched;
  return retry_selected(store, author, {{filter}, filter.describe()}, unwatched);
}

FoundJob cancel_job(Store& store, const Author& author, const std::string& jid) {
  // It may move on between being found and being deleted.
  for (int attempt = 0; attempt < 5; ++attempt) {
    std::optional<FoundJob> job = find_job(store, jid);
    if (!job) throw Error{fmt::format("there is no job {}; it may have finished", in_quotes(jid))};
    if (job->set == JobSet::dead) {
      throw Error{fmt::format("job {} is dead, so it will not run; `jobs delete` removes it", jid)};
    }
    std::int64_t deleted = 0;
    if (job->set == JobSet::busy) {
      signal_owner(store, *job, jid);
    } else {
      JobFilter filter{.set = job->set, .jid = jid};
      if (!job->queue.empty()) filter.queue = job->queue;
      delete_matches(store, filter, [&](std::int64_t count) { deleted += count; });
      if (deleted == 0) continue;
    }
    store::record_change(
        store, author.entry("jobs cancel", jid,
                            deleted > 0 ? fmt::format("deleted from {}", to_string(job->set))
                                        : "signalled " + job->place));
    return std::move(*job);
  }
  throw Error{fmt::format("job {} moves too quickly to be cancelled; pause its class first", jid)};
}

std::int64_t bring_forward(Store& store, const Author& author, const std::string& class_name,
                           std::optional<Rate> rate) {
  // A slow rate moves some jobs later, where the walk meets them again. This tells them apart.
  store::Clock clock;
  const std::string stamp = epoch_seconds(clock.current(store.home()));
  const double spacing = rate ? to_seconds(rate->period) / static_cast<double>(rate->count) : 0;
  double next = 0;
  const auto move_page = [&](std::span<const FoundJob> page) {
    next = std::max(next, to_seconds(clock.now().time_since_epoch()));
    std::map<const store::Partition*, std::vector<store::Rescheduling>> moves;
    for (const FoundJob& found : page) {
      const job::Payload payload{found.payload};
      if (!is_deferred_by_switch(payload) || payload.json(job::field::resumed_at) == stamp)
        continue;
      moves[found.partition].push_back(
          {found.payload, from_epoch_seconds(next),
           job::Edit{payload}.set_json(job::field::resumed_at, stamp).text()});
      next += std::max(spacing, 1e-6);
    }
    std::int64_t moved = 0;
    for (const auto& [partition, share] : moves) moved += store::reschedule(*partition, share);
    return moved;
  };
  return audited(store, author.entry("bring forward", class_name), [&](const Tally& tally) {
    for_each_page(store, {JobSet::schedule, class_name}, [&](std::span<FoundJob> page) {
      tally(move_page(page));
      return true;
    });
  });
}

}  // namespace interlock::admin

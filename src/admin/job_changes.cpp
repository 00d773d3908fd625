#include "admin/job_changes.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "admin/selection_changes.hpp"
#include "job/failure.hpp"
#include "job/fields.hpp"
#include "store/clock.hpp"
#include "store/inspect/editing.hpp"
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

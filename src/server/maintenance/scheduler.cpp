#include "server/maintenance/scheduler.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/format.h>

#include "job/fields.hpp"
#include "job/payload.hpp"
#include "server/maintenance/per_primary_task.hpp"
#include "support/text.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;
using store::Promotion;

/// A job that is known ahead of this is moved on time; one due sooner may be this late.
constexpr Duration poll_interval = 100ms;

Promotion promotion_of(const store::Keyspace& keys, const std::string& member,
                       job::Payload& payload, Time now) {
  try {
    payload.read(member);
  } catch (const InvalidJob&) {
    return {member};
  }
  const std::string_view queue = keys.queue_for(payload.queue());
  job::Edit edit{payload};
  if (queue != payload.queue()) edit.set_string(job::field::queue, queue);
  // A job that has been in a queue before has had its turn at the deduplication key.
  return {
      member, std::string{queue}, edit.set_time(job::field::enqueued_at, now).text(),
      payload.json(job::field::enqueued_at) ? std::nullopt : job::DeduplicationKey::of(payload)};
}

}  // namespace

Duration Scheduler::operator()(const store::Partitions& partitions) {
  if (core_.is_quiet()) return 1s;
  SteadyTime next = steady_now() + poll_interval;
  const store::Partitions due_soon =
      partitions.size() == 1 ? partitions
                             : store::with_due_jobs(partitions, clock_.now() + poll_interval);
  for_each_apart(due_soon, [&](const store::Partition& partition) {
    const Duration rest = move_due_jobs(partition);
    next = std::min(next, steady_now() + rest);
  });
  return next - steady_now();
}

Duration Scheduler::move_due_jobs(const store::Partition& partition) {
  SteadyTime next = SteadyTime::max();
  for_each_apart(std::array{store::SortedSet::retry, store::SortedSet::schedule},
                 [&](store::SortedSet set) {
                   const Duration rest = move_due(partition, set);
                   next = std::min(next, steady_now() + rest);
                 });
  return next - steady_now();
}

Duration Scheduler::move_due(const store::Partition& partition, store::SortedSet set) {
  const store::DueJobs due = store::read_due(partition, set, store::most_promotions);
  const SteadyTime answered = steady_now();
  std::vector<Promotion> promotions;
  promotions.reserve(due.payloads.size());
  for (job::Payload payload; const std::string& member : due.payloads) {
    promotions.push_back(promotion_of(partition.keys, member, payload, due.now));
  }
  store::promote(partition, set, promotions);
  note_results(partition, promotions, due.oversized);

  if (due.has_more) return 0s;
  // Jobs that are due close together share a step.
  return due.next ? std::clamp<Duration>(*due.next - due.now - (steady_now() - answered), 1ms,
                                         poll_interval)
                  : poll_interval;
}

void Scheduler::note_results(const store::Partition& partition,
                             std::span<const Promotion> promotions, std::int64_t oversized) {
  std::int64_t buried = oversized;
  std::set<std::string> blocked;
  for (const Promotion& promotion : promotions) {
    if (promotion.result == Promotion::Result::buried) ++buried;
    if (promotion.result == Promotion::Result::blocked) blocked.insert(*promotion.queue);
    if (promotion.result == Promotion::Result::duplicate) {
      const job::Payload payload{promotion.member};
      monitor_.note_duplicate(payload.class_name(), payload.queue(), payload.jid(),
                              job::to_string(promotion.key->strategy));
    }
  }
  for (const std::string& queue : blocked) {
    monitor_.health.report_for(
        10s, "enqueue the due jobs of the queue " + in_quotes(queue),
        fmt::format("the key {} is not a list", in_quotes(partition.keys.queue(queue))));
  }
  if (buried == 0) return;
  monitor_.logger.write(LogLevel::error, "due jobs went to dead, because they are unreadable",
                        monitor_.logger.fields().integer("count", buried));
  monitor_.note_trimmed(store::trim_dead(partition, dead_limits_));
}

}  // namespace interlock::server

#include "admin/resumption.hpp"

#include "admin/job_changes.hpp"

namespace interlock::admin {

Resumption preview_resumption(Store& store, const Target& target) {
  JobFilter parked_queues{JobSet::parked};
  (target.is_queue ? parked_queues.queue : parked_queues.class_name) = target.name;
  return {holds_on(store, target), count_jobs(store, parked_queues)};
}

Resumption resume_jobs(Store& store, const Author& author, const Target& target,
                       const std::optional<Pace>& pace, const std::optional<Rate>& release_rate) {
  Resumption done = preview_resumption(store, target);
  // A server that had not heard yet would defer the jobs again.
  done.rollout = await_rollout(store, resume(store, author, target, pace));
  done.rate = pace ? pace->rate : release_rate;
  if (!target.is_queue) done.brought_forward = bring_forward(store, author, target.name, done.rate);
  return done;
}

}  // namespace interlock::admin

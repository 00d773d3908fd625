#include "server/maintenance/parked_queue_poller.hpp"

#include <algorithm>

#include "store/parking/parking.hpp"

namespace interlock::server {

using namespace std::chrono_literals;

Duration ParkedQueuePoller::operator()(const store::Partitions& partitions) {
  constexpr std::size_t most_parked_queues = 500;
  const auto policy = policy_.current();
  Duration rest = 200ms;
  if (!policy || core_.is_quiet()) return rest;

  std::map<store::ParkedClass, Limit> limits;
  for (const store::Partition* partition : store::with_parked_jobs(partitions)) {
    for (const store::ParkedClass& parked : store::parked_classes(*partition)) {
      const gates::Rules rules = policy->rules_for(parked.queue, parked.class_name);
      if (!partition->keys.holds(parked.queue) || rules.paused_by || !is_ours(parked)) continue;
      // The times in the class's index were set under another limit, as far as this server knows.
      const auto earlier = limits_.find(parked);
      if (earlier == limits_.end() || earlier->second != rules.limit) {
        store::wake_parked_queues(*partition, parked);
      }
      limits.emplace(parked, rules.limit);

      const std::vector<store::ParkedQueue> parked_queues =
          store::parked_queues_to_try(*partition, parked, most_parked_queues);
      if (!parked_queues.empty()) core_.lock()->queue.notice(parked_queues);
      if (parked_queues.size() == most_parked_queues) rest = 20ms;
    }
  }
  limits_ = std::move(limits);
  return rest;
}

// Jobs of an unknown class are left for a server that has the worker. If none has, they are taken
// and postponed, which puts them where Ruby can find them.
bool ParkedQueuePoller::is_ours(const store::ParkedClass& parked) const {
  if (std::ranges::count(queues_.all(), parked.queue, &QueueOption::name) == 0) return false;
  if (workers_.find(parked.class_name) != nullptr) return true;
  const Peers::Taker taker = peers_.taker_of(parked.queue, parked.class_name);
  return taker == Peers::Taker::nobody || taker == Peers::Taker::ruby;
}

}  // namespace interlock::server

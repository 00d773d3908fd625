#pragma once

#include <map>

#include "server/admit/peers.hpp"
#include "server/admit/policy_source.hpp"
#include "server/core.hpp"
#include "server/fetch/served_queues.hpp"

namespace interlock::server {

/// Shows the core the parked queues that may have a job for this server to start. Not
/// thread-safe.
class ParkedQueuePoller {
 public:
  ParkedQueuePoller(const Workers& workers, SharedCore& core, const PolicySource& policy,
                    const ServedQueues& queues, Peers& peers)
      : workers_{workers}, core_{core}, policy_{policy}, queues_{queues}, peers_{peers} {}

  /// Returns how long it can rest.
  Duration operator()(const store::Partitions& partitions);

 private:
  bool is_ours(const store::ParkedClass& parked) const;

  const Workers& workers_;
  SharedCore& core_;
  const PolicySource& policy_;
  const ServedQueues& queues_;
  Peers& peers_;
  /// The limit that each class with parked jobs had at the last look.
  std::map<store::ParkedClass, Limit> limits_;
};

}  // namespace interlock::server

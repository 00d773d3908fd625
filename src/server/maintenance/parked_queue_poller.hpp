#pragma once

#include <map>

#include "server/services.hpp"

namespace interlock::server {

/// Shows the local queue the parked queues that may have a job for this server to start. Not
/// thread-safe.
class ParkedQueuePoller {
 public:
  explicit ParkedQueuePoller(Services& services) : services_{services} {}

  /// Returns how long it can rest.
  Duration operator()(const store::Partitions& partitions);

 private:
  bool is_ours(const store::ParkedClass& parked) const;

  Services& services_;
  /// The limit that each class with parked jobs had at the last look.
  std::map<store::ParkedClass, Limit> limits_;
};

}  // namespace interlock::server

#pragma once

// The checks that a server repeats in the background. Each returns how long it can rest.

#include "server/services.hpp"

namespace interlock::server {

/// Puts back the jobs of servers whose heartbeat has run out.
Duration recover_dead_servers(Services& services, const store::Partitions& partitions);

/// Shows the floor the lots of its queues that may have a job to start.
Duration look_for_parked_jobs(Services& services, const store::Partitions& partitions);

/// The partitions with queues that have no doorbell, and the poll that stands in for those.
store::Partitions partitions_to_poll(Services& services);
Duration poll_queues(Services& services, const store::Partitions& partitions);

/// Takes on the shards that its queues have been given. `on_new` is called if there are any.
Duration look_for_shards(Services& services, const store::Partitions& partitions,
                         const std::function<void()>& on_new);

/// Unless its queues were named explicitly, a server leaves alone any that Ruby serves: it would
/// fail that application's jobs as unknown classes. At the start this throws ConfigError, and
/// later it gives the queue up for good.
void refuse_ruby_queues(Services& services);
Duration give_up_ruby_queues(Services& services);

}  // namespace interlock::server

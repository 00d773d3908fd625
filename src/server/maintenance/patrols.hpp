#pragma once

// The checks that a server repeats in the background. Each returns how long it can rest.

#include "server/services.hpp"

namespace interlock::server {

/// Puts back the jobs of servers whose heartbeat has run out.
Duration recover_dead_servers(Services& services, const store::Partitions& partitions);

/// Counts the running jobs under any concurrency limit that was set after they started.
void count_running_jobs(Services& services);

/// The partitions with queues that have no watcher, and the poll that stands in for those.
store::Partitions partitions_to_poll(Services& services);
Duration poll_queues(Services& services, const store::Partitions& partitions);

/// Takes on the shards that its queues have been given. `on_new` is called if there are any.
Duration look_for_shards(Services& services, const store::Partitions& partitions,
                         const std::function<void()>& on_new);

}  // namespace interlock::server

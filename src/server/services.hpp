#pragma once

#include <string>

#include <interlock/client.hpp>
#include <interlock/server.hpp>

#include "server/admit/job_classes.hpp"
#include "server/admit/local_queue.hpp"
#include "server/admit/peers.hpp"
#include "server/admit/policy_source.hpp"
#include "server/fetch/served_queues.hpp"
#include "server/observe/health.hpp"
#include "store/clock.hpp"
#include "store/store.hpp"
#include "telemetry/counters.hpp"
#include "telemetry/log.hpp"

namespace interlock::server {

/// What the parts of a server share. Each member is constant or thread-safe.
struct Services {
  Services(Workers all_workers, ServerOptions server_options);

  /// Those of its sources, as seen through that connection; and of these, those that hold jobs.
  store::Partitions partitions(store::Store& through);
  store::Partitions job_partitions(store::Store& through);

  /// Its jobs show in this server's log and metrics.
  Client make_client(std::vector<ClientMiddleware> middleware);
  /// Logs and counts a job that was not enqueued because an equal one was.
  void note_duplicate(std::string_view class_name, std::string_view queue, std::string_view jid,
                      std::string_view strategy);
  void note_enqueued(const Job& job, const Receipt& receipt);
  /// Logs and counts a job that goes from a queue to `dead` without being read.
  void note_unreadable(std::string_view queue, std::int64_t bytes, std::string_view why);
  /// Call it after adding to `dead`.
  void trim_dead(const store::Partition& partition);

  const Workers workers;
  const ServerOptions options;
  const std::string identity;
  telemetry::Logger logger;
  telemetry::Counters counters;
  Health health{logger};
  /// The heartbeat sets it.
  store::Clock clock;
  LocalQueue floor;
  ServedQueues queues;
  Peers peers;
  PolicySource policy;
  JobClasses routes{workers, policy};
  /// For the jobs' own use, and for background work that can wait behind it. The fetcher, the
  /// heartbeat and the policy have connections of their own.
  store::Store store;
  const Client client;
  const Leases leases;
};

}  // namespace interlock::server

#pragma once

#include "server/fetch/served_partitions.hpp"
#include "server/observe/monitor.hpp"
#include "support/process_socket.hpp"

namespace interlock::server {

/// Finds dead servers and recovers their jobs. One on this host is known to be dead long before its
/// heartbeat runs out.
struct Rescuer {
  /// Returns how long it can rest.
  Duration operator()(const store::Partitions& partitions) const;

  const std::string& identity;
  const ProcessSocket& socket;
  Duration heartbeat_timeout;
  const ServedPartitions& served;
  Monitor& monitor;
  SteadyTime created = steady_now();
};

}  // namespace interlock::server

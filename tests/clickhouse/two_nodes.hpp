#pragma once

// Two ClickHouse servers behind a load balancer.

#include <array>
#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "clickhouse/fixture.hpp"

namespace interlock::test {

/// Hands each HTTP request to the next of some loopback ports.
class Balancer {
 public:
  /// It drops a request whose server has been silent for `idle_timeout`.
  explicit Balancer(std::vector<std::uint16_t> ports,
                    Duration idle_timeout = std::chrono::minutes{10});

  std::string url_of(const ClickHouseDatabase& database) const;

 private:
  void relay(const std::stop_token& stop, int client);

  const std::vector<std::uint16_t> ports_;
  const Duration idle_timeout_;
  std::atomic<std::size_t> requests_ = 0;
  ReservedPort port_;
  std::jthread thread_;
};

/// Each node has a database of the same name, and knows both as the cluster `pair`, which serves
/// for reading. Nothing is replicated, and they refuse ON CLUSTER.
class TwoNodes {
 public:
  TwoNodes();

  /// Through the balancer.
  std::string url() const { return balancer_.url_of(nodes_[0]); }
  /// Straight to node 0 or 1.
  std::string url(std::size_t node) const { return nodes_.at(node).url(); }
  clickhouse::Client client(std::size_t node) const { return clickhouse::Client{url(node)}; }

  void execute_on_both(const std::string& statement) const;
  /// A table whose rows both nodes see. `columns` is such as `(n UInt32)`.
  void create_shared_table(const std::string& name, std::string_view columns) const;

 private:
  std::string configuration(std::size_t node) const;

  Folder shared_;
  std::array<ReservedPort, 2> native_ports_;
  std::array<ClickHouseDatabase, 2> nodes_;
  Balancer balancer_;
};

}  // namespace interlock::test

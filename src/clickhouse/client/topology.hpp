#pragma once

// The servers behind one ClickHouse URL.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/clickhouse_client.hpp>

namespace interlock::clickhouse {

struct Topology {
  enum class Kind {
    /// A change of the schema reaches other hosts only with ON CLUSTER.
    plain,
    replicated_database,
    cloud,
  };

  /// Asks often enough to meet each node of a load balancer that spreads its requests.
  static Topology discover(const Client& client, const std::optional<std::string>& cluster);

  bool is_balanced() const { return nodes > 1; }
  /// For each node that the URL leads to, a copy of the client that reaches only it.
  std::vector<Client> each_node(const Client& client) const;
  /// What to read from for the rows that this table has on all of the cluster, if there is one.
  std::string on_every_host(std::string_view table) const;
  /// The clients that together reach every known host, if each reads from `on_every_host`.
  std::vector<Client> entry_points(const Client& client) const;
  /// Runs `SELECT columns FROM table WHERE condition` on every host that is known.
  std::vector<Row> select_everywhere(const Client& client, std::string_view columns,
                                     std::string_view table, std::string_view condition) const;

  std::string database{};
  Kind kind = Kind::plain;
  /// The configured one, or else that which a Replicated database or Cloud has.
  std::optional<std::string> cluster{};
  std::size_t nodes = 1;
};

/// Whether such a table has replicas, which may lag.
bool is_replicated_engine(std::string_view engine);
/// Waits until this node's replica of the table, given as SQL, has every row inserted so far.
void catch_up(const Client& node, std::string_view table);
/// Whether a row that is inserted into such a table on one host can be read on the others.
bool is_shared_engine(std::string_view engine);

}  // namespace interlock::clickhouse

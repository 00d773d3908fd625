#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "clickhouse/client/topology.hpp"

namespace interlock::clickhouse {

/// A small table of Interlock's own, which only grows, and which every host has to agree on.
struct LogTable {
  /// What one node behind the URL has.
  struct Copy {
    /// Empty if it has no such table.
    std::string engine;
    Result result{};
  };

  /// Runs `SELECT what FROM` the table, followed by `clauses`, on each node once it has caught up.
  std::vector<Copy> read(const Client& client, const Topology& topology, std::string_view what,
                         std::string_view clauses) const;
  /// Unless it exists. It is replicated if the topology has a cluster.
  void create(const Client& client, const Topology& topology) const;
  /// `rows` is TabSeparated.
  void append(const Client& client, const Topology& topology, std::string_view column_names,
              std::string_view rows) const;

  /// Its name is `interlock_` and this.
  std::string_view subject;
  std::string_view columns;
  std::string_view sorting_key;
};

}  // namespace interlock::clickhouse

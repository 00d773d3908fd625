#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clickhouse/client/catalog.hpp"

namespace interlock::clickhouse::rebuild {

/// What a rebuild or a verification is asked to cover.
struct Scope {
  std::string view;
  /// A SELECT that replaces that view's.
  std::optional<std::string> query{};
  /// Also the targets of the views that read its target, and so on.
  bool with_dependents = true;
};

/// The tables in a scope, with every view that writes to them.
struct ViewGraph {
  struct Edge {
    Table view;
    Table source;
  };
  struct Target {
    Table table;
    std::vector<Edge> edges;
  };

  /// Throws Unfit for a view without one source and a TO table, and for a cycle.
  static ViewGraph read(const Client& client, const Scope& scope);

  bool is_target(const TableName& table) const;

  /// Each comes after those that its views read. The first is that of the scope's view.
  std::vector<Target> targets;
  /// Changes with any definition that a rebuild's work depends on, and with no swap.
  std::string fingerprint;
};

/// A condition on `system.processes` for the inserts that may reach these tables.
std::string inserts_into(const Client& client, const std::vector<TableName>& tables);

}  // namespace interlock::clickhouse::rebuild

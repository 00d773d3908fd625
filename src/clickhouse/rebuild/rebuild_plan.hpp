#pragma once

#include <string>
#include <vector>

#include "clickhouse/rebuild/view.hpp"
#include "clickhouse/rebuild/view_graph.hpp"
#include "clickhouse/site.hpp"

namespace interlock::clickhouse::rebuild {

/// One target, and all the views that write to it.
struct Stage {
  const TableName& name() const { return target.table.name; }
  /// Only the table itself holds its memory of inserts, so the partitions of such a target are
  /// replaced where another would be exchanged whole.
  bool deduplicates() const { return target.deduplicates; }

  Layout target;
  std::vector<View> views{};
};

/// The views of a scope, each known to give one right result.
struct Plan {
  /// Throws Unfit, naming the cause and, if it is another than the scope's, the view.
  static Plan judge(const Client& client, const Options& options, Scope scope);
  /// The same, and only if its tables can be linked and swapped.
  static Plan for_rebuild(const Site& site, const Client& client, Scope scope);

  bool is_current(const Client& client) const;
  bool is_target(const TableName& table) const;
  std::vector<TableName> source_names() const;
  /// The view that the scope names.
  const View& own_view() const;

  Scope scope;
  /// Each comes after those that it reads.
  std::vector<Stage> stages{};
  /// The tables that the views read, and that are no stage's target.
  std::vector<Layout> sources{};
  TableName view{};
  /// That view's query as it is stored.
  std::string stored_query{};
  std::string fingerprint{};
};

/// The name of a sync that writes to this table. `database` is the client's own.
std::optional<std::string> sync_into(const Options& options, const TableName& table,
                                     const std::string& database);

/// The view's entry under `clickhouse.views`, or else `otherwise`.
ViewOptions options_of(const Options& options, const std::string& view,
                       const ViewOptions& otherwise = {});

}  // namespace interlock::clickhouse::rebuild

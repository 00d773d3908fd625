#pragma once

#include <string>
#include <vector>

#include "clickhouse/rebuild/merge_rules.hpp"
#include "clickhouse/rebuild/view_query.hpp"

namespace interlock::clickhouse::rebuild {

/// A materialized view whose target follows from its source's rows alone, however those were
/// batched, ordered and merged, and whenever they came.
struct View {
  /// Throws Unfit for any other. `select` is its own query, or a new one.
  static View inspect(const Client& client, const Table& view, const std::string& select,
                      const Layout& source, const Layout& target);

  /// The query over the logical content of `table`, which is like the source.
  std::string select(const std::string& table, std::string_view condition = "1") const;
  /// The rows that the target gets from such a query, with every stored column.
  std::string target_rows(const std::string& select) const;
  /// Inserts them into a table like the target.
  Query fill(const std::string& into, const std::string& select) const;
  /// Why the source may no longer hold what the target has got from it. Empty if it does.
  std::string forgetting() const;

  TableName name;
  Layout source;
  Layout target;
  ViewQuery query;
  std::vector<std::string> source_columns{};
  /// What the query returns: the target's columns, and others, which the target ignores.
  std::vector<std::string> filled{};
  std::vector<std::string> ignored{};
  QueryShape shape{};
  MergeFacts facts{};
};

}  // namespace interlock::clickhouse::rebuild

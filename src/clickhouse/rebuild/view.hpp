#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clickhouse/rebuild/view_query.hpp"
#include "clickhouse/site.hpp"

namespace interlock::clickhouse {

/// A materialized view that can be rebuilt exactly, with the tables on either side of it.
struct View {
  /// Throws Error, naming the cause, for any other. `query` replaces the view's own.
  static View inspect(const Client& client, const std::string& name, const Options& options,
                      const std::optional<std::string>& query = {});

  /// The state of everything that a rebuild's work depends on. It differs once any has changed.
  std::string read_fingerprint(const Client& client) const;
  /// The statement that runs the query over the rows of `from`, a table like the source, that match
  /// `condition`.
  Query fill(const std::string& into, const std::string& from, std::string_view condition) const;
  /// Why the source may no longer hold the rows that the target was made from.
  std::optional<std::string> source_loss() const;
  /// The condition on `system.processes` for the inserts that may reach the source.
  std::string inserts_into_source(const Client& client) const;

  Table view;
  Table source;
  Table target;
  ViewQuery query;
  std::vector<std::string> source_columns{};
  /// The target's columns that the query returns.
  std::vector<Column> filled{};
  std::string fingerprint{};
};

/// What a view's source is split by.
struct SplitKey {
  /// Throws Error if the configured one is unfit.
  static SplitKey of(const Client& client, const View& view, const ViewOptions& options);

  /// The values that split `table` into about `count` ranges of `rows_each` rows, in order.
  std::vector<std::string> bounds(const Client& client, const std::string& table,
                                  std::int64_t count, std::int64_t rows_each) const;
  /// The condition for one of the ranges between those bounds, counted from 0.
  std::string range(const std::vector<std::string>& bounds, std::size_t index) const;

  std::string expression;
  std::string type;
};

}  // namespace interlock::clickhouse

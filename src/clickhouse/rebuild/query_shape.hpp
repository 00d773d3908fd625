#pragma once

// What a view's query does with the rows of its source, read from ClickHouse's analysis of it.

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "clickhouse/rebuild/query_tree.hpp"
#include "support/spelling.hpp"

namespace interlock::clickhouse::rebuild {

/// A value in terms of the source's columns, with the subqueries between them taken out.
struct Term {
  /// A `lookup` comes from another table, and so does not depend on the source's batches.
  enum class Kind { constant, source_column, lookup, function, aggregate };
  using Pointer = std::shared_ptr<const Term>;

  Kind kind = Kind::constant;
  /// Of the column or the function, or the constant's value.
  std::string name;
  std::string type;
  std::vector<Pointer> arguments{};
  bool has_parameters = false;
  /// Equal for terms that are computed in the same way.
  std::size_t digest = 0;
  /// Of the term written out in full.
  std::size_t size = 1;
};

struct QueryShape {
  /// `source` is `database.table`. Throws Unfit for any clause, join or setting that is not known
  /// to treat each of the source's rows, or each group of them, by itself.
  static QueryShape of(const TreeNode& tree, const std::string& source);

  std::map<std::string, Term::Pointer> outputs;
  /// What decides whether a row is kept, and how often: filters, joins and array joins.
  std::vector<Term::Pointer> conditions;
  /// Set if it aggregates or has DISTINCT.
  std::optional<std::vector<Term::Pointer>> group_keys;
  /// Whether a row of the source can become several.
  bool multiplies_rows = false;
  /// Whether a join takes any one of the rows that match.
  bool picks_a_match = false;
  bool has_scalar_subquery = false;
  /// How many calls of `any`, `argMax` and the like it has, lookups included.
  std::size_t choices = 0;
  Names source_columns;
  /// Every function that is no aggregate.
  Names functions;
  /// The other tables that it reads, and whether always with FINAL.
  std::map<std::string, bool> lookups;
};

}  // namespace interlock::clickhouse::rebuild

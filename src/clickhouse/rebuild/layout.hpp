#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clickhouse/client/catalog.hpp"
#include "clickhouse/rebuild/aggregates.hpp"
#include "clickhouse/rebuild/value_type.hpp"

namespace interlock::clickhouse::rebuild {

/// What a table's merges do with rows that share a key.
enum class Merging { none, replacing, combining };

struct LayoutColumn {
  enum class Role {
    /// One of the columns that tell rows apart.
    key,
    /// It stays with the rest of its row.
    value,
    /// A merge keeps that of any one row.
    label,
    /// A merge applies `function` to the values, or merges its states.
    combined,
    state,
  };

  bool is_stored() const { return kind != "ALIAS" && kind != "EPHEMERAL"; }
  std::string sql() const { return quote_name(name); }

  std::string name;
  /// As ClickHouse prints it.
  std::string declared_type;
  ValueType type;
  /// Empty, `DEFAULT`, `MATERIALIZED`, `ALIAS` or `EPHEMERAL`.
  std::string kind;
  std::string default_expression;
  Role role = Role::value;
  /// The function in its type, or `sum` where the engine adds it up; and that function's
  /// parameters, in their parentheses.
  std::string function{};
  std::string parameters{};
  /// Unset unless `function` is a known one.
  std::optional<Aggregate> aggregate{};
};

/// A MergeTree table's columns and keys, and what its merges and its TTL do to them.
struct Layout {
  /// Throws Unfit for an engine whose merges are not known.
  static Layout read(const Client& client, Table table);

  const LayoutColumn* find(std::string_view name) const;
  std::vector<std::string> stored_columns() const;
  /// The columns that an expression names.
  Names columns_in(std::string_view expression) const;
  /// The columns whose sums, once all are zero, make a merge drop the row.
  std::vector<std::string> vanishing_sums() const;
  /// A condition for the rows that the TTL has not condemned.
  std::string unexpired() const;
  /// A hash of `keys`, as SQL.
  std::string key_hash() const;

  Table table;
  Merging merging = Merging::none;
  bool is_summing = false;
  bool is_replicated = false;
  std::vector<LayoutColumn> columns{};
  /// The expressions that rows must share to be merged, or else the sorting key.
  std::vector<std::string> keys{};
  /// Of a ReplacingMergeTree. Empty if it has none.
  std::string version{};
  std::string is_deleted{};
  /// A condition for each rule of the TTL that deletes rows.
  std::vector<std::string> expiries{};
  /// Whether a TTL resets columns or groups rows.
  bool has_rewriting_ttl = false;
  /// Whether it remembers inserts so as to drop their repeats. Only a rebuild's plan sets this.
  bool deduplicates = false;
};

}  // namespace interlock::clickhouse::rebuild

#pragma once

// SQL for a table's rows as its merges will leave them, in a form that can be compared.

#include <string>
#include <vector>

#include "clickhouse/rebuild/comparison.hpp"

namespace interlock::clickhouse::rebuild {

/// For a Measure's reading: a state as ClickHouse stores it.
inline constexpr std::string_view state_bytes = "CAST({0}, 'String')";

/// How a stored column, or one thing that it holds, is compared.
struct Measure {
  enum class Precision { exact, rounded, estimate };

  /// The value of one stored row, and of all the rows of a key.
  std::string stored() const;
  std::string merged(const Layout& layout) const;

  const LayoutColumn* column = nullptr;
  /// SQL in which `{0}` stands for the column's value or state. Empty for the finalized value.
  std::string reading{};
  Precision precision = Precision::exact;
  /// Whether its sum over all keys says how much the table holds.
  bool is_total = false;
  /// Whether merges leave that sum as it is.
  bool is_additive = false;
  /// What goes before the column's name in the name of that total.
  std::string_view prefix{};
};

std::vector<Measure> measures_of(const Layout& layout);

/// A row for each key that meets `keys`, or in a table without merges for each row. Its columns are
/// `interlock_key`, `interlock_has_two_labels`, and `interlock_0` and so on for the measures.
std::string merged_rows(const Layout& layout, const Rows& rows, const std::string& keys);

/// An aggregate that is true if the rows of a key disagree on this label.
std::string has_two_values(const LayoutColumn& label);

}  // namespace interlock::clickhouse::rebuild

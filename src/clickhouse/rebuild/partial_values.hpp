#pragma once

#include <optional>
#include <string>

#include "clickhouse/rebuild/layout.hpp"
#include "clickhouse/rebuild/query_shape.hpp"

namespace interlock::clickhouse::rebuild {

/// A view computes an aggregate for each batch, and a source that combines rows holds one for each
/// part. This tells how such partial values make up the whole one.
class PartialValues {
 public:
  /// `has_keys` is false for an aggregation without GROUP BY, which answers for no rows too.
  PartialValues(const Layout& source, bool has_keys) : source_{source}, has_keys_{has_keys} {}

  /// The first aggregate or combined column in the term. Null if its value is the same in every
  /// batch. That goes for `any()` too, because its rows are checked for agreement.
  const Term* find_in(const Term& term) const;
  /// The function that makes the whole out of the term's partial values, in a column of this type:
  /// the base of an Aggregate, or `state`. Empty if none is known.
  std::string combiner(const Term& term, const ValueType& column) const;
  /// If a conversion or a NULL is why the term has no combiner, the cause and its remedy.
  std::string obstacle(const Term& term, const ValueType& column) const;

 private:
  std::string of_aggregate(const Term& term, const ValueType& column) const;
  std::string of_conversion(const Term& term, const ValueType& column) const;
  std::string of_function(const Term& term, const ValueType& column) const;
  bool survives_merges(const Term& term, const Aggregate& aggregate, const ValueType& column) const;

  const Layout& source_;
  bool has_keys_;
};

/// The same, for what a column's merges do.
std::string combiner_of(const LayoutColumn& column);

/// The term under any conversions that keep values apart and in order.
const Term& without_conversions(const Term& term);

}  // namespace interlock::clickhouse::rebuild

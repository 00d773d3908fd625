#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/spelling.hpp"

namespace interlock::clickhouse::rebuild {

/// An aggregate function whose dependence on the order of rows is known.
struct Aggregate {
  enum class Kind {
    /// Any order gives the same value.
    exact,
    /// The same, but for the rounding of floats.
    arithmetic,
    /// Any order gives an equally good estimate.
    estimate,
    /// It picks one row's value, which the order decides if rows tie.
    choice,
  };

  /// Takes a name with its combinators, such as `sumIfState`. Unset for any other function.
  static std::optional<Aggregate> named(std::string_view name, bool has_parameters = false);

  bool has(std::string_view combinator) const { return combinators.contains(combinator); }
  /// Whether a row that it has seen before changes nothing.
  bool ignores_repeats() const;
  /// Whether its value is one number, and no array, map or tuple.
  bool is_scalar() const;

  std::string base;
  Kind kind = Kind::exact;
  Names combinators{};
};

}  // namespace interlock::clickhouse::rebuild

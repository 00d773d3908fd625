#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "clickhouse/rebuild/layout.hpp"

namespace interlock::clickhouse::rebuild {

/// What a view's source is split by.
struct SplitKey {
  /// Throws Unfit if the configured one is unfit.
  static SplitKey of(const Client& client, const Layout& source,
                     const std::optional<std::string>& configured);

  /// The values that split `table` into about `count` ranges of `rows_each` rows, in order.
  std::vector<std::string> bounds(const Client& client, const std::string& table,
                                  std::int64_t count, std::int64_t rows_each) const;
  /// The condition for one of the ranges between those bounds, counted from 0.
  std::string range(const std::vector<std::string>& bounds, std::size_t index) const;

  std::string expression;
  std::string type;
};

}  // namespace interlock::clickhouse::rebuild

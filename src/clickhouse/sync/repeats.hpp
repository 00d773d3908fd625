#pragma once

// ClickHouse drops a batch that it has, but only within a window, and only from the partition that
// has it. These functions tell whether it is sure to.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clickhouse/sync/destination.hpp"

namespace interlock::clickhouse {

/// How far each receiver has come, as text to store before a batch is first sent.
std::string read_marks(const Destination& destination);

/// A batch that may have been sent.
struct EarlierAttempt {
  std::vector<std::string> columns;
  std::string_view marks;
  Duration age;
};

/// Why it could count twice if it were sent again.
std::optional<std::string> risk_of_repeating(const Destination& destination,
                                             const EarlierAttempt& attempt);

/// Throws Error if rows with these columns could go to another partition each time they are sent.
void require_stable_partitions(const Destination& destination,
                               const std::vector<std::string>& columns);

}  // namespace interlock::clickhouse

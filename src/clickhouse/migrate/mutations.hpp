#pragma once

#include <functional>
#include <string>
#include <vector>

#include "clickhouse/client/catalog.hpp"
#include "support/spelling.hpp"

namespace interlock::clickhouse {

/// Waits for the mutations that a table gets after this object is made.
class NewMutations {
 public:
  /// Returns these columns of the rows of `system.mutations` that meet the condition.
  using Reader =
      std::function<std::vector<Row>(std::string_view columns, std::string_view condition)>;

  NewMutations(Reader reader, const TableName& table);

  /// Throws OutcomeUnknown if one fails or is killed, or if it cannot tell.
  void await() const;

 private:
  std::vector<Row> read() const;
  void poll() const;

  Reader reader_;
  TableName table_;
  Names earlier_;
};

}  // namespace interlock::clickhouse

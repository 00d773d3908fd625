#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "clickhouse/sync/row_format.hpp"

namespace interlock::clickhouse {

/// Whether the same statement may work a moment later.
bool is_transient(const Refused& refusal);

/// Asks ClickHouse about the things that only it can check, before any row is sent.
class Probe {
 public:
  Probe(const Destination& destination, const RowFormat& format);

  /// If not, ClickHouse is sure to keep whatever the format lets through.
  bool is_needed() const { return tries_inserts_ || reads_back_; }
  /// Why ClickHouse would refuse these lines of TabSeparated, or change one of their values.
  std::optional<std::string> objection(std::string_view lines);

 private:
  void try_insert(std::string_view lines);
  std::optional<std::string> changed_value(std::string_view lines) const;

  const Destination& destination_;
  const RowFormat& format_;
  bool tries_inserts_;
  bool reads_back_;
  std::string table_;
};

}  // namespace interlock::clickhouse

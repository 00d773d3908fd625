#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/clickhouse_syncs.hpp>

#include "clickhouse/sync/probe.hpp"

namespace interlock::clickhouse {

/// Well within one block, which ClickHouse stores whole or not at all.
inline constexpr std::size_t most_batch_bytes = std::size_t{8} << 20;

/// Sorts rows into batches that the table can take whole, and rows that it cannot take.
class Batcher {
 public:
  struct Outlets {
    /// Lines of TabSeparated.
    std::function<void(std::string_view lines)> keep;
    std::function<void(std::string_view copied, std::string_view why)> set_aside;
  };

  Batcher(const Destination& destination, const RowFormat& format, Outlets outlets);

  /// A row of COPY's text format, without its newline.
  void add(std::string_view copied);
  /// Hands over what is left, and returns the counts since the last call.
  SyncResult finish();

 private:
  struct Position {
    std::size_t copied = 0;
    std::size_t converted = 0;
  };
  void flush();
  void keep_fitting(std::size_t first, std::size_t end, std::string& kept);
  void keep_in_fitting_parts(std::string_view lines);
  void set_aside(std::string_view copied, std::string_view why);

  const RowFormat& format_;
  Probe probe_;
  Outlets outlets_;
  std::string copied_;
  std::string converted_;
  /// Where each row begins in those two, and where the last one ends.
  std::vector<Position> starts_{{}};
  SyncResult counts_;
};

}  // namespace interlock::clickhouse

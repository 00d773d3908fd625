#pragma once

#include <optional>
#include <thread>

#include "soak/application.hpp"
#include "soak/records/evidence.hpp"
#include "support/loopback.hpp"
#include "support/program.hpp"

namespace interlock::soak {

/// A private ClickHouse that keeps its data when it is killed.
class ClickHouseServer {
 public:
  ClickHouseServer() { start(); }

  std::string url() const;
  void kill() { program_.reset(); }
  void start();

 private:
  test::Folder folder_;
  test::ReservedPort port_;
  std::optional<test::Program> program_;
};

/// Migrates, has the servers rebuild the view, and audits both tables, over and over.
class Analytics {
 public:
  /// Creates the tables.
  explicit Analytics(const Addresses& addresses);

  void begin();
  /// Waits for a whole round, if there has been none, and for the last rows.
  void finish(Evidence& evidence);
  std::int64_t rebuilds() const { return rebuilds_; }

 private:
  void work(const std::stop_token& stop);
  void migrate();
  void rebuild(const std::stop_token& stop);
  /// Returns whether every committed row has been delivered.
  bool audit();

  Addresses addresses_;
  test::Folder migrations_;
  clickhouse::Client clickhouse_;
  clickhouse::Warehouse warehouse_;
  Client jobs_;
  /// The wall clock less the monotonic one.
  Duration clock_offset_;
  int version_ = 0;
  bool last_is_applied_ = true;
  std::optional<Time> last_rebuild_;
  std::atomic<std::int64_t> rebuilds_ = 0;
  std::vector<RowAudit> audits_;
  std::jthread thread_;
};

}  // namespace interlock::soak

#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <interlock/workers.hpp>

#include "cells/cell_state.hpp"
#include "cells/grpc/client.hpp"
#include "cells/grpc/server.hpp"
#include "cells/reconciliation.hpp"
#include "forge.hpp"
#include "postgres/postgres_server.hpp"

namespace interlock::test {

using Lines = std::set<std::string>;

/// Thrown in place of a process's death: nothing in the product catches it as an Error.
struct Killed {};

/// The real service, behind a hook that runs before and after each call and may throw.
class Unreliable : public cells::Topology {
 public:
  explicit Unreliable(cells::TopologyClient client) : client_{std::move(client)} {}

  std::optional<cells::ClaimRecord> find(const cells::Bucket& bucket) const override;
  std::string begin(const cells::Changes& changes) const override;
  void commit(const std::string& lease) const override;
  void roll_back(const std::string& lease) const override;
  cells::LeasePage leases(const std::optional<std::string>& page) const override;
  cells::RecordPage records(const cells::RecordQuery& query) const override;

  /// Hears `begin`, then `after begin`, and so on.
  std::function<void(const std::string& moment)> hook = [](const std::string&) {};

 private:
  cells::TopologyClient client_;
};

/// One cell of the example application, whose jobs the test runs by hand.
struct TestCell {
  TestCell(cells::CellOptions cell_options);

  /// Takes the arguments of the jobs that are in the outbox.
  std::vector<std::string> take_jobs();
  /// Returns whether the job is done.
  bool run(const std::string& arguments) const;
  void run_jobs();
  /// These two release any share of the claims.
  std::int64_t recover_leases() const;
  cells::Reconciled reconcile(
      const std::function<void(const cells::Converged&)>& after_page = [](const auto&) {},
      const cells::RowTally& tally = {}) const;
  std::int64_t count(const std::string& table);
  /// `KIND VALUE` for each finding of a verification.
  Lines findings() const;

  cells::CellOptions options;
  std::shared_ptr<Unreliable> topology;
  cells::Cell cell;
  Workers workers;
  postgres::Connection database;
  forge::Forge forge{cell, database};
};

/// A private PostgreSQL with a Topology Service, and two cells.
class Fleet : public ::testing::Test {
 protected:
  cells::ServiceOptions service_options() const;
  cells::CellOptions cell_options(std::int64_t id, const std::string& database_url) const;
  cells::TopologyClient client(std::int64_t id) const;
  TestCell& site(std::int64_t id);
  /// `TYPE|VALUE` for each claim.
  Lines claims();
  Lines lines(const std::string& sql);

  PostgresServer postgres;
  postgres::Connection ledger{postgres.url()};
  cells::TopologyServer service{service_options()};

 private:
  std::map<std::int64_t, TestCell> sites_;
};

}  // namespace interlock::test

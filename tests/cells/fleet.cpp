#include "cells/fleet.hpp"

#include <interlock/testing.hpp>

#include "cells/lease_outcomes.hpp"

namespace interlock::test {

using namespace std::chrono_literals;

std::optional<cells::ClaimRecord> Unreliable::find(const cells::Bucket& bucket) const {
  hook("find");
  return client_.find(bucket);
}

std::string Unreliable::begin(const cells::Changes& changes) const {
  hook("begin");
  std::string lease = client_.begin(changes);
  hook("after begin");
  return lease;
}

void Unreliable::commit(const std::string& lease) const {
  hook("commit");
  client_.commit(lease);
  hook("after commit");
}

void Unreliable::roll_back(const std::string& lease) const {
  hook("roll back");
  client_.roll_back(lease);
  hook("after roll back");
}

cells::LeasePage Unreliable::leases(const std::optional<std::string>& page) const {
  return client_.leases(page);
}

cells::RecordPage Unreliable::records(const cells::RecordQuery& query) const {
  hook("records");
  return client_.records(query);
}

TestCell::TestCell(cells::CellOptions cell_options)
    : options{std::move(cell_options)},
      topology{std::make_shared<Unreliable>(
          cells::TopologyClient{options.topology, {}, options.id, options.timeout})},
      cell{detail::Access::make<cells::Cell>(
          std::make_shared<cells::CellState>(options, topology, topology))},
      database{options.database_url} {
  forge.install();
  cell.add_to(workers);
}

std::vector<std::string> TestCell::take_jobs() {
  return rows(
      database,
      "WITH t AS (DELETE FROM interlock_outbox RETURNING *) SELECT args FROM t ORDER BY id");
}

bool TestCell::run(const std::string& arguments) const {
  testing::Harness harness{workers};
  return harness.perform(Job{"Cells::BulkClaimsWorker", arguments}).kind == Outcome::Kind::done;
}

void TestCell::run_jobs() {
  for (const std::string& job : take_jobs()) EXPECT_TRUE(run(job)) << job;
}

std::int64_t TestCell::recover_leases() const {
  cells::ReleaseGuard guard{state_of(cell), [](const std::string&) {}};
  return cells::recover_leases(state_of(cell), guard);
}

cells::Reconciled TestCell::reconcile(
    const std::function<void(const cells::Converged&)>& after_page,
    const cells::RowTally& tally) const {
  cells::ReleaseGuard guard{state_of(cell), [](const std::string&) {}};
  return cells::reconcile(state_of(cell), guard, after_page, tally);
}

std::int64_t TestCell::count(const std::string& table) {
  return database.query("SELECT count(*) FROM " + table)[0].integer(0);
}

Lines TestCell::findings() const {
  Lines found;
  cells::verify(state_of(cell), [&](const cells::Discrepancy& discrepancy) {
    found.insert(std::string{to_string(discrepancy.kind)} + ' ' + discrepancy.bucket.value);
  });
  return found;
}

cells::ServiceOptions Fleet::service_options() const {
  return {.database_url = postgres.url(),
          .cells = {{1, "one.example", "c1", "", {{1, 999}}}, {2, "two.example", "c2"}},
          .listen = {.port = 0},
          .metrics = std::nullopt,
          .log = {.level = LogLevel::error}};
}

cells::CellOptions Fleet::cell_options(std::int64_t id, const std::string& database_url) const {
  return {.id = id,
          .topology = service.address(),
          .database_url = database_url,
          .claims = forge::claims(),
          .timeout = 60s,
          .lease_timeout = 0s};
}

cells::TopologyClient Fleet::client(std::int64_t id) const {
  return {service.address(), {}, id, 60s};
}

TestCell& Fleet::site(std::int64_t id) {
  if (!sites_.contains(id)) {
    sites_.try_emplace(id, cell_options(id, postgres.create_database("cell" + std::to_string(id))));
  }
  return sites_.at(id);
}

Lines Fleet::claims() {
  return lines("select bucket_type, bucket_value from claims");
}

Lines Fleet::lines(const std::string& sql) {
  const std::vector<std::string> all = rows(ledger, sql);
  return {all.begin(), all.end()};
}

}  // namespace interlock::test

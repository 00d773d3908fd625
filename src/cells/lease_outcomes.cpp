#include "cells/lease_outcomes.hpp"

#include "support/time.hpp"

namespace interlock::cells {

void record_committed(postgres::Connection& database, const std::vector<std::string>& leases) {
  if (leases.empty()) return;
  const postgres::Result written = database.query(
      "INSERT INTO interlock_claim_leases (uuid, committed) SELECT unnest($1::uuid[]), true "
      "ON CONFLICT DO NOTHING",
      leases);
  if (written.affected() != std::ssize(leases)) {
    throw Error{"the transaction stalled for so long that its claims were rolled back"};
  }
}

void forget_committed(postgres::Connection& database, const std::string& lease) {
  // If a crash brings the row back, the lease is committed once more, which does nothing.
  database.query(
      "DELETE FROM interlock_claim_leases WHERE uuid = $1 AND committed "
      "RETURNING set_config('synchronous_commit', 'off', true)",
      lease);
}

void settle(const CellState& cell, const Topology& topology, const std::string& lease) {
  const auto database = cell.side_pool.take();
  // It waits for a transaction that has written its outcome and has not ended.
  const postgres::Result outcome = database->query(
      "INSERT INTO interlock_claim_leases AS l (uuid, committed) VALUES ($1, false) "
      "ON CONFLICT (uuid) DO UPDATE SET committed = l.committed RETURNING committed",
      lease);
  if (!outcome[0].boolean(0)) return topology.roll_back(lease);
  topology.commit(lease);
  forget_committed(*database, lease);
}

std::int64_t recover_leases(const CellState& cell, ReleaseGuard& guard) {
  std::int64_t settled = 0;
  const auto try_to_settle = [&](const std::string& lease) {
    try {
      settle(cell, *cell.patient, lease);
      ++settled;
    } catch (const postgres::Refused& cause) {
      // Its transaction is stuck between its outcome and its commit, and will decide in the end.
      constexpr std::string_view lock_not_available = "55P03";
      if (cause.sqlstate() != lock_not_available) throw;
    }
  };

  const postgres::Result committed =
      cell.pool.take()->query("SELECT uuid FROM interlock_claim_leases WHERE committed");
  for (const postgres::Row row : committed) try_to_settle(row.text(0));

  std::optional<std::string> next;
  do {
    LeasePage page = cell.patient->leases(next);
    for (const OpenLease& lease : page.leases) {
      if (wall_now() - lease.created_at < cell.options.lease_timeout) continue;
      guard.check();
      try_to_settle(lease.uuid);
    }
    next = std::move(page.next);
  } while (next);

  // A refusal has done its work once every transaction that is older than it has ended.
  cell.pool.take()->query(
      "DELETE FROM interlock_claim_leases "
      "WHERE NOT committed AND written_by < pg_snapshot_xmin(pg_current_snapshot())");
  return settled;
}

}  // namespace interlock::cells

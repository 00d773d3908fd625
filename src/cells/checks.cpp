#include "cells/checks.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <interlock/doctor.hpp>

#include "cells/reconciliation.hpp"
#include "cells/table.hpp"
#include "postgres/checks.hpp"
#include "support/spelling.hpp"
#include "support/time.hpp"

namespace interlock::cells {
namespace {

using namespace std::chrono_literals;

void check_service(Findings& findings, const CellState& cell) {
  const CellOptions& options = cell.options;
  if (options.tls) check_certificate_file(findings, "topology tls", options.tls->certificate);
  // Recovery comes every minute.
  const Time overdue = wall_now() - options.lease_timeout - 2min;
  const std::int64_t forgotten =
      std::ranges::count_if(cell.quick->leases(std::nullopt).leases,
                            [&](const OpenLease& lease) { return lease.created_at < overdue; });
  findings.ok("topology", fmt::format("{} answers cell {}", options.topology, options.id));
  if (forgotten == 0) return;
  findings.warn(
      "topology",
      fmt::format("values stay locked by {} that nobody has settled",
                  count_of(forgotten, "overdue lease")),
      fmt::format("Have a server serve the queue {}, or run `interlock claims reconcile`.",
                  options.queue));
}

void check_table(Findings& findings, postgres::Connection& database, const Claimable& claimable) {
  const Table table{database, claimable};
  table.after("", 1);
  const std::string name = claimable.model + '.' + claimable.column;
  if (table.has_index()) return findings.ok("claims", name + " can be read by its index");
  findings.warn(
      "claims", name + " has no index, so each save reads the whole table",
      fmt::format("CREATE INDEX CONCURRENTLY ON {} ({}({}));", table.name,
                  claimable.ignore_case ? "lower" : "", database.identifier(claimable.column)));
}

void check_database(Findings& findings, const CellState& cell) {
  const auto database = cell.pool.take();
  for (const Claimable& claimable : cell.options.claims) {
    findings.attempt("claims",
                     fmt::format("Correct the claim on {}.{}.", claimable.model, claimable.column),
                     [&] { check_table(findings, *database, claimable); });
  }
  if (!postgres::check_schema(findings, *database, claims_schema())) return;
  if (const auto release = stopped_release(*database)) {
    findings.fail(
        "claims", "reconciliation has stopped, because " + *release,
        "Correct DATABASE_URL or cell.claims. If both are right, confirm the release with "
        "`interlock claims reconcile`.");
  }
  const std::int64_t conflicts = count_conflicts(*database);
  if (conflicts == 0) return findings.ok("claims", "none is in conflict");
  findings.warn("claims",
                fmt::format("rows hold {} that they cannot claim", count_of(conflicts, "value")),
                "List them with `interlock claims conflicts`, and change one holder of each.");
}

}  // namespace

std::vector<Finding> checks(CellOptions options) {
  Findings findings;
  if (!options.enabled) {
    findings.warn("claims", "they are disabled, so two cells can take the same value",
                  "Set cell.enabled, and then run `interlock claims reconcile`.");
  }
  // A first call has to connect, and a service that is away should not take all of the time.
  options.timeout = std::max<Duration>(options.timeout, 3s);
  const Cell cell{std::move(options)};
  findings.attempt("topology",
                   "Start `interlock topology serve` with this cell among its cells, or correct "
                   "cell.topology and cell.tls.",
                   [&] { check_service(findings, state_of(cell)); });
  findings.attempt("claims", "Start PostgreSQL, or correct DATABASE_URL.",
                   [&] { check_database(findings, state_of(cell)); });
  return findings.all();
}

}  // namespace interlock::cells

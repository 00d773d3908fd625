#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "cells/cell_state.hpp"
#include "cells/grpc/client.hpp"
#include "support/text.hpp"

namespace interlock::cells {
namespace {

using namespace std::chrono_literals;

constexpr std::array steps{R"sql(
-- The outcome on a lease. Its own transaction writes `committed`; whoever gives up on that
-- transaction writes the opposite. The primary key lets only one of them succeed.
CREATE TABLE interlock_claim_leases (
  uuid uuid PRIMARY KEY,
  committed boolean NOT NULL,
  written_by xid8 NOT NULL DEFAULT pg_current_xact_id(),
  created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

CREATE TABLE interlock_claim_conflicts (
  bucket_type int NOT NULL,
  bucket_value text NOT NULL,
  reason text NOT NULL,
  first_seen timestamptz NOT NULL DEFAULT now(),
  last_seen timestamptz NOT NULL DEFAULT now()
);
-- A value may be in conflict for being too long for a B-tree.
CREATE INDEX ON interlock_claim_conflicts USING hash (bucket_value);

-- Where an unfinished reconciliation goes on. It has one row at most.
CREATE TABLE interlock_claim_cursor (
  only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  model text NOT NULL,
  attribute text NOT NULL,
  source_id bytea NOT NULL
);
)sql"};

// Reads must see what committed before their locks were granted. A job that freezes loses its
// session, and with it the locks that saves wait for.
constexpr const char* session =
    "SET default_transaction_isolation = 'read committed'; SET jit = off; "
    "SET idle_in_transaction_session_timeout = '60s'; SET lock_timeout = '30s'";

void check(Claimable& claim, std::span<const Claimable> earlier) {
  require_name("a claim's model", claim.model);
  require_name("a claim's table", claim.table);
  require_name("a claim's column", claim.column);
  require_name("a claim's primary key", claim.primary_key);
  const auto require = [&](bool holds, std::string_view rule) {
    if (holds) return;
    throw ConfigError{
        fmt::format("the claim on {} {}", in_quotes(claim.model + '.' + claim.column), rule)};
  };
  require(claim.bucket > 0 && claim.source > 0 && claim.subject_type >= 0,
          "needs a positive bucket and source");
  for (const Claimable& other : earlier) {
    const bool same_table = other.table == claim.table && other.primary_key == claim.primary_key &&
                            other.key == claim.key;
    require(other.model != claim.model || other.column != claim.column, "is declared twice");
    require(other.model != claim.model || same_table, "has another table than its model");
    require(other.source != claim.source || same_table, "has the source of another table");
    require(other.bucket != claim.bucket || other.ignore_case == claim.ignore_case,
            "must treat letter case like the other claims of its bucket");
  }
}

CellOptions checked(CellOptions options) {
  if (options.id <= 0) throw ConfigError{"a cell needs a positive id"};
  require_name("the Topology Service's address", options.topology);
  require_name("a queue's name", options.queue);
  if (options.timeout <= 0s || options.timeout > 1h || options.lease_timeout < 0s) {
    throw ConfigError{
        "a cell's timeout must be from 1ms to 1h, and its lease timeout not negative"};
  }
  for (std::size_t index = 0; Claimable & claim : options.claims) {
    claim.ignore_case = claim.ignore_case || ignores_case(claim.bucket);
    check(claim, std::span{options.claims}.first(index++));
  }
  return options;
}

std::shared_ptr<const CellState> connect(CellOptions options) {
  auto quick =
      std::make_shared<TopologyClient>(options.topology, options.tls, options.id, options.timeout);
  auto patient = std::make_shared<TopologyClient>(
      quick->with_timeout(std::max(options.timeout, patient_timeout)));
  return std::make_shared<CellState>(std::move(options), std::move(quick), std::move(patient));
}

}  // namespace

const postgres::Schema& claims_schema() {
  static constexpr postgres::Schema schema{"claims", steps};
  return schema;
}

CellState::CellState(CellOptions cell_options, std::shared_ptr<const Topology> for_saves,
                     std::shared_ptr<const Topology> for_jobs)
    : options{checked(std::move(cell_options))},
      quick{std::move(for_saves)},
      patient{std::move(for_jobs)},
      pool{options.database_url, 4, session},
      side_pool{options.database_url, 4, session} {}

std::vector<const Claimable*> CellState::claimables_of(std::string_view model) const {
  std::vector<const Claimable*> found;
  for (const Claimable& claim : options.claims) {
    if (claim.model == model) found.push_back(&claim);
  }
  if (found.empty()) throw Error{"no claim is declared for the model " + in_quotes(model)};
  return found;
}

const Claimable& CellState::claimable(std::string_view model, std::string_view column) const {
  for (const Claimable* claim : claimables_of(model)) {
    if (claim->column == column) return *claim;
  }
  throw Error{fmt::format("the model {} does not claim {}", in_quotes(model), in_quotes(column))};
}

bool CellState::is_enabled(const Flags* flags) const {
  return options.enabled && (flags == nullptr || flags->enabled(claims_flag, true));
}

Cell::Cell(CellOptions options) : state_{connect(std::move(options))} {}

void Cell::install() const {
  const auto database = state_->pool.take();
  postgres::install_outbox(*database);
  postgres::install(*database, claims_schema());
}

}  // namespace interlock::cells

#include "cells/reconciliation.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "cells/comparison.hpp"
#include "cells/jobs.hpp"
#include "cells/table.hpp"
#include "support/time.hpp"

namespace interlock::cells {
namespace {

std::optional<std::string> recorded_conflict(const CellState& cell, const Bucket& bucket) {
  const postgres::Result found = cell.pool.take()->query(
      "SELECT reason FROM interlock_claim_conflicts WHERE bucket_value = $1 AND bucket_type = $2",
      bucket.value, bucket.type);
  return found.empty() ? std::nullopt : std::optional{found[0].text(0)};
}

/// A second look at a dirty value, which may have been changing during the first.
std::optional<Discrepancy> examine(const CellState& cell, const Bucket& bucket,
                                   const std::vector<Claim>& holders) {
  using enum Discrepancy::Kind;
  if (bucket.value.size() > most_value_bytes)
    return {{conflicting, bucket, "it has over 1024 bytes"}};
  const std::optional<ClaimRecord> record = cell.patient->find(bucket);
  const bool is_own = record && record->cell == cell.options.id;
  if (is_own && record->lease) {
    if (wall_now() - record->updated_at < cell.options.lease_timeout) return std::nullopt;
    return {{outdated, bucket, "its lease is overdue"}};
  }
  if (holders.empty()) {
    if (!is_own) return std::nullopt;
    return {{orphaned, bucket,
             fmt::format("row {} no longer holds it", key_text(record->claim.source))}};
  }
  const Claim& wanted = holders.front();
  const std::string row = "row " + key_text(wanted.source);
  if (holders.size() > 1) return {{conflicting, bucket, describe_rivals(holders)}};
  if (!record) {
    if (auto reason = recorded_conflict(cell, bucket)) return {{conflicting, bucket, *reason}};
    return {{missing, bucket, row + " holds it"}};
  }
  if (!is_own) {
    return {
        {conflicting, bucket, fmt::format("{} holds it, and cell {} has it", row, record->cell)}};
  }
  if (record->claim.source == wanted.source && record->claim.subject == wanted.subject) {
    return std::nullopt;
  }
  return {{outdated, bucket, fmt::format("{} holds it, for subject {}", row, wanted.subject.id)}};
}

/// Where to go on: the claimables that are left, and the position in the first of them.
std::pair<std::span<const Claimable>, std::string> saved_position(const CellState& cell) {
  const std::span claims{cell.options.claims};
  for (const postgres::Row row :
       cell.pool.take()->query("SELECT model, attribute, source_id FROM interlock_claim_cursor")) {
    const auto first = std::ranges::find_if(claims, [&](const Claimable& each) {
      return each.model == row.view(0) && each.column == row.view(1);
    });
    if (first != claims.end()) return {{first, claims.end()}, row.bytes(2)};
  }
  return {claims, ""};
}

void save_position(const CellState& cell, const Claimable& claimable, const std::string& position) {
  cell.pool.take()->query(
      "INSERT INTO interlock_claim_cursor (model, attribute, source_id) VALUES ($1, $2, $3) "
      "ON CONFLICT (only_row) DO UPDATE SET model = $1, attribute = $2, source_id = $3",
      claimable.model, claimable.column, postgres::Bytes{position});
}

}  // namespace

std::string_view to_string(Discrepancy::Kind kind) {
  constexpr std::array<std::string_view, 4> names{"missing", "orphaned", "conflicting", "outdated"};
  return names.at(static_cast<std::size_t>(kind));
}

std::int64_t verify(const CellState& cell, const std::function<void(const Discrepancy&)>& report,
                    const RowTally& tally) {
  std::int64_t rows = 0;
  for (const Claimable& claimable : cell.options.claims) {
    Comparison comparison{cell, claimable};
    while (!comparison.done()) {
      const DirtyValues dirty_values = comparison.next_page();
      rows += comparison.rows();
      if (tally) tally(comparison.rows());
      std::vector<const Bucket*> buckets;
      buckets.reserve(dirty_values.size());
      for (const auto& [bucket, dirty] : dirty_values) buckets.push_back(&bucket);
      auto holders = holders_of(cell, *cell.pool.take(), buckets);
      for (const Bucket* bucket : buckets) {
        if (const auto discrepancy = examine(cell, *bucket, holders[*bucket])) report(*discrepancy);
      }
    }
  }
  return rows;
}

Reconciled reconcile(const CellState& cell, ReleaseGuard& guard,
                     const std::function<void(const Converged&)>& after_page,
                     const RowTally& tally) {
  auto [claims, position] = saved_position(cell);
  Reconciled total{.resumed = !position.empty()};
  for (const Claimable& claimable : claims) {
    Comparison comparison{cell, claimable, std::exchange(position, "")};
    while (!comparison.done()) {
      const DirtyValues dirty_values = comparison.next_page();
      if (!dirty_values.empty()) guard.check(dirty_values);
      const Converged page = converge(cell, dirty_values);
      total.rows += comparison.rows();
      if (tally) tally(comparison.rows());
      total.claimed += page.claimed;
      total.released += page.released;
      total.conflicts += std::ssize(page.conflicts);
      if (comparison.done()) break;
      save_position(cell, claimable, comparison.position());
      after_page(page);
    }
  }
  forget_position(cell);
  return total;
}

void forget_position(const CellState& cell) {
  cell.pool.take()->query("DELETE FROM interlock_claim_cursor");
}

std::int64_t count_conflicts(postgres::Connection& database) {
  return database.query("SELECT count(*) FROM interlock_claim_conflicts")[0].integer(0);
}

void retry_conflicts(const CellState& cell) {
  // Most will be refused again, a call each, and saves wait for their locks meanwhile.
  constexpr std::size_t at_a_time = 10;
  const postgres::Result conflicts = cell.pool.take()->query(
      "SELECT bucket_type, bucket_value FROM interlock_claim_conflicts ORDER BY last_seen LIMIT $1",
      entries_in_a_job);
  DirtyValues dirty_values;
  for (const postgres::Row row : conflicts) {
    dirty_values.try_emplace({static_cast<int>(row.integer(0)), row.text(1)});
    if (dirty_values.size() == at_a_time) converge(cell, std::exchange(dirty_values, {}));
  }
  converge(cell, dirty_values);
}

}  // namespace interlock::cells
